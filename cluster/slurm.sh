#!/usr/bin/env bash
# Run one csa-dist command on a Ray cluster that lasts as long as the Slurm job. From the repository's root,
# with the environment activated:
#   sbatch cluster/slurm.sh train products-gat data.source=/shared/graphs/products --out /shared/runs/products
# A job that is requeued, or submitted again, resumes.
#SBATCH --job-name=csa-dist
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=04:00:00
#SBATCH --requeue
set -euo pipefail

node="${SLURM_SUBMIT_DIR}/docker/entrypoint.sh"
RAY_AUTH_TOKEN="$(python -c 'import secrets; print(secrets.token_hex(32))')"
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN
export CSA_DIST_CACHE="${CSA_DIST_CACHE:-/tmp/csa-dist-$UID}" # on each node's own disk
export RAY_TMPDIR="/tmp/csa-ray-$SLURM_JOB_ID"                # short, and no other user's
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT

# This script runs on the first node, which holds the head beside a worker.
head="$("$node" address)"
"$node" head --dashboard-agent-listen-port=0 --min-worker-port=20000 --max-worker-port=20999 >/dev/null &
HEAD_HOST="$head" srun --cpus-per-task="$SLURM_CPUS_ON_NODE" --kill-on-bad-exit=0 "$node" worker >/dev/null &

joined='import sys, ray
ray.init(sys.argv[1], logging_level="ERROR")
sys.exit(sum(node["Alive"] for node in ray.nodes()) <= int(sys.argv[2]))'
until timeout 20 python -c "$joined" "$head:6379" "$SLURM_JOB_NUM_NODES" 2>/dev/null; do
    if ((SECONDS > 300)); then
        echo "error: the nodes did not join within five minutes" >&2
        exit 1
    fi
    sleep 2
done

csa-dist submit --address http://127.0.0.1:8265 -- "$@"
