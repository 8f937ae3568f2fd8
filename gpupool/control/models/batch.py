"""What batch systems hold."""
