"""The REST API. Its bodies are the structs of `gpupool.wire.api`."""
