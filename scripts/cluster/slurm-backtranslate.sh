#!/bin/sh
# sbatch --array=0-31 scripts/cluster/slurm-backtranslate.sh MODEL -i 'mono/*.en.gz' --out job
# The array must count from 0. Submit it again to do whatever chunks are missing.
#SBATCH --gpus=1 --cpus-per-task=16 --requeue --open-mode=append
exec jaxnmt backtranslate "$@" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT"
