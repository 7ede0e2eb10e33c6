"""The steps of `discordant scores`, for when only summary scores exist."""
