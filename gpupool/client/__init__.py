"""`gpupool run`: the launcher and the steps of a move."""
