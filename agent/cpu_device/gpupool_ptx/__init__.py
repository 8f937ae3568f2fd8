"""Translates PTX kernels to C, for the CPU device."""
