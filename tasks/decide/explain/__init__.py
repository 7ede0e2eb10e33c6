"""Where the models differ: classes, confusions, samples and agreement."""
