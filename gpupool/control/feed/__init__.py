"""What /ws/feed sends: one board of the pool for all browsers, and its changes."""
