#!/bin/sh
# With jaxnmt's environment active: sbatch scripts/cluster/slurm-run.sh my.yaml --out runs/mine
# Under Slurm, JAX gives each task one GPU, so there are as many tasks as GPUs.
#SBATCH --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 --cpus-per-task=8
#SBATCH --requeue --open-mode=append --signal=TERM@120
exec srun jaxnmt run "$@" --distributed
