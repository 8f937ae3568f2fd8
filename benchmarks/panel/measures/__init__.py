"""What the benchmark measures in the browser."""
