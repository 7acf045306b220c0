"""Saving what an explanation read, and replaying it."""
