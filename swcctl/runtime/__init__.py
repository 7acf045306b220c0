"""Runs reconcilers: records their reads, wakes them on changes, and applies their decisions."""
