"""The table of served CUDA calls, one file for each library, and the C that is generated from it."""
