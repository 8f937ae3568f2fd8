#!/bin/sh
#SBATCH --job-name=scatter_gather
#SBATCH --ntasks=4
#SBATCH --licenses=gpupool:4
#SBATCH --time=0:30:00

# Submit it from this folder: sbatch slurm.sh [OPTIONS]. The prolog has set GPUPOOL_ALLOCATION.
# Where Slurm's MpiDefault is none, srun needs --mpi=pmix, or --mpi=pmi2 for MPICH.
srun gpupool run -- python scatter_gather.py "$@"
