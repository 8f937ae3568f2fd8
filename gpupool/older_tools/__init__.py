"""The commands, variables and files of mrCUDA, rCUDA and Shadowfax, read as what a pool does."""
