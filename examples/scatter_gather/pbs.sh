#!/bin/sh
#PBS -N scatter_gather
#PBS -l select=4:ncpus=1:mpiprocs=1
#PBS -l gpupool=4
#PBS -l walltime=0:30:00

# Submit it from this folder: qsub pbs.sh. The hook has set GPUPOOL_ALLOCATION.
cd "$PBS_O_WORKDIR" || exit
mpirun gpupool run -- python scatter_gather.py
