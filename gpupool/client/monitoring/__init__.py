"""What NVML and `nvidia-smi` show inside a session: its vGPUs, its limit and its own processes."""
