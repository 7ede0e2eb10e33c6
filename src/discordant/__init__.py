"""Discordant."""
