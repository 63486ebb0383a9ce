#!/usr/bin/env bash
# One node of a csa-dist cluster, in a container or on a plain machine.
#
#   head       start the head, making a token at RAY_AUTH_TOKEN_PATH if there is none
#   worker     join the head at HEAD_HOST
#   health     succeed if this node is up
#   COMMAND... run anything else
#
# NODE_IP, NODE_CPUS, NODES_PER_MACHINE and DASHBOARD_HOST are described in docs/cluster.md.
set -euo pipefail

export RAY_AUTH_MODE=token
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled://
token_file="${RAY_AUTH_TOKEN_PATH:-$HOME/.ray/auth_token}"
head_port=6379
agent_port=52365

node_ip() {
    echo "${NODE_IP:-$(python -c 'import socket; print(socket.gethostbyname(socket.gethostname()))')}"
}

has_token() {
    [ -n "${RAY_AUTH_TOKEN:-}" ] || [ -s "$token_file" ]
}

make_token() (
    umask 077
    mkdir -p "$(dirname "$token_file")"
    python -c 'import secrets; print(secrets.token_hex(32))' >"$token_file.partial"
    mv "$token_file.partial" "$token_file"
)

wait_for_head() {
    for _ in $(seq 240); do
        if has_token && timeout 2 bash -c ': >"/dev/tcp/$0/$1"' "$HEAD_HOST" $head_port 2>/dev/null; then
            return
        fi
        sleep 0.5
    done
    echo "error: no token at $token_file, or no head at $HEAD_HOST:$head_port" >&2
    exit 1
}

answers() {
    python -c 'import http.client, sys
connection = http.client.HTTPConnection(sys.argv[1], timeout=4)
connection.request("GET", sys.argv[2])
sys.exit(connection.getresponse().status != 200)' "$@" 2>/dev/null
}

# Graphs are memory-mapped, so Ray's object store can be small.
start=(ray start --block --disable-usage-stats --object-store-memory=$((256 << 20)))

case "${1:?head, worker, health or a command}" in
head)
    has_token || make_token
    # Without this file, the dashboard asks the clouds' metadata services where it is running.
    [ -e ~/ray_bootstrap_config.yaml ] || echo '{}' >~/ray_bootstrap_config.yaml
    exec "${start[@]}" --head --port=$head_port --node-ip-address="$(node_ip)" \
        --num-cpus="${NODE_CPUS:-0}" --num-gpus=0 --dashboard-host="${DASHBOARD_HOST:-127.0.0.1}" "${@:2}"
    ;;
worker)
    : "${HEAD_HOST:?the name or address of the head}"
    wait_for_head
    share=$(($(env -u OMP_NUM_THREADS nproc) / ${NODES_PER_MACHINE:-1}))
    exec "${start[@]}" --address="$HEAD_HOST:$head_port" --node-ip-address="$(node_ip)" \
        --num-cpus="${NODE_CPUS:-$((share > 0 ? share : 1))}" "${@:2}"
    ;;
health)
    answers "$(node_ip):$agent_port" /api/local_raylet_healthz
    [ -n "${HEAD_HOST:-}" ] || answers 127.0.0.1:8265 /api/gcs_healthz
    ;;
*)
    exec "$@"
    ;;
esac
