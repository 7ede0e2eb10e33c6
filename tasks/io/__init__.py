"""Files: the cache of work files, local and remote listings, and atomic output."""
