"""The wrapper's part in moving, parking and resuming a vGPU."""
