# Ray's cluster launcher, for machines that you reach by SSH. Change the addresses and the user, then, from
# the repository's root:
#   python -m build --wheel && ray get-auth-token --generate >/dev/null && ray up cluster/machines.yaml
#   ray dashboard cluster/machines.yaml    # forwards the dashboard to 127.0.0.1:8265
cluster_name: csa-dist

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]

auth:
  ssh_user: ubuntu

min_workers: 2
max_workers: 2

file_mounts:
  ~/csa-dist/dist: ./dist
  ~/.ray/auth_token: ~/.ray/auth_token

setup_commands:
  - python3 -m venv ~/csa-dist/venv
  - ~/csa-dist/venv/bin/pip install --quiet ~/csa-dist/dist/*.whl
  # The launcher, and the jobs that Ray starts, look for `ray` and `csa-dist` on the PATH.
  - grep -qF csa-dist/venv ~/.bashrc || echo 'export PATH=~/csa-dist/venv/bin:$PATH RAY_AUTH_MODE=token' >>~/.bashrc

head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --disable-usage-stats --object-store-memory=268435456
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats --object-store-memory=268435456
