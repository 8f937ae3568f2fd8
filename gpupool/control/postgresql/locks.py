"""The numbers of the pool's advisory locks. Each database has its own."""

WRITING, MIGRATING, CONTROLLING = (int.from_bytes(b"gpupool") + each for each in range(3))
