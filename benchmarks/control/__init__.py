"""What a large pool costs the server, and how soon it grants a lease."""
