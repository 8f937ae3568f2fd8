"""A web-managed GPU pool."""
