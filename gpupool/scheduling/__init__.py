"""Decides where vGPUs go, as pure functions: no I/O, no Django."""
