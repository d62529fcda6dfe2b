#!/bin/bash
# Convert a large job on several nodes: sbatch examples/dask.slurm CAPTURES OUT.pftrace
# Both paths, and the Python with perfetto-rocm[cluster], must be on storage that all nodes share.
# Dask lets anyone who reaches its port run code as you: on a shared network, set up its TLS.
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=16
#SBATCH --mem-per-cpu=4G
#SBATCH --time=00:30:00
#SBATCH --requeue
set -euo pipefail

meeting=$(mktemp -d -p "$(dirname "$2")")
trap 'kill $(jobs -p) 2>/dev/null; rm -rf "$meeting"' EXIT
scheduler=$meeting/scheduler.json

dask scheduler --scheduler-file "$scheduler" --port 0 --no-dashboard &
timeout 120 sh -c 'until [ -s "$0" ]; do sleep 1; done' "$scheduler"
# Dask's own memory limit would pause a worker whose capture is merely large.
srun dask worker --scheduler-file "$scheduler" --nthreads 1 --memory-limit 0 --no-dashboard &

perfetto-rocm convert "$1" -o "$2" --scheduler "$scheduler" --split-by host --keep-going
perfetto-rocm summary "$1" --by rank --scheduler "$scheduler" --keep-going
