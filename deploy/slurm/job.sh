#!/bin/sh
#SBATCH --ntasks=2
#SBATCH --licenses=gpupool:2
#SBATCH --time=1:00:00

# Each task gets one of the two GPUs. Without srun, one program would have both.
srun gpupool run -- "$@"
