"""The steps of `discordant power`, which plans a test set."""
