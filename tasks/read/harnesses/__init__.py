"""Readers for the logs of evaluation harnesses."""
