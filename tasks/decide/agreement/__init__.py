"""The steps of `discordant agreement` that `compare` has no use for."""
