"""Backups: one file that either database, and any later release, can be restored from."""
