"""Files: local and remote locations, the work folder, and atomic output."""
