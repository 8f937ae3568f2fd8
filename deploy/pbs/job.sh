#!/bin/sh
#PBS -l select=1:ncpus=2
#PBS -l gpupool=2
#PBS -l walltime=1:00:00

cd "$PBS_O_WORKDIR" || exit
gpupool run -- ./program
