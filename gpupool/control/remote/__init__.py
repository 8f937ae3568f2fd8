"""How web workers reach a controller in another process."""
