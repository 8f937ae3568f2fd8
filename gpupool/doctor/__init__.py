"""The checks of `gpupool doctor`: of this machine, of the pool and of a program."""
