# A head and WORKERS worker nodes (2 by default), which divide this machine's cores.
#   docker compose -f docker/compose.yaml up --build --wait
#   docker compose -f docker/compose.yaml exec head csa-dist submit -- train demo cluster.workers=2 --out /srv/shared/demo
name: csa-dist

x-node: &node
  image: csa-dist:cpu
  pull_policy: never
  init: true
  restart: unless-stopped
  shm_size: 2gb
  volumes:
    - shared:/srv/shared
    - token:/srv/token
    - /srv/cache # anonymous: one for each node
  healthcheck:
    test: [CMD, csa-dist-node, health]
    interval: 10s
    timeout: 10s
    retries: 3
    start_period: 60s

x-environment: &environment
  RAY_AUTH_MODE: token
  RAY_AUTH_TOKEN_PATH: /srv/token/auth_token
  CSA_DIST_CACHE: /srv/cache
  # Passed on from your shell when they are set there.
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  AWS_DEFAULT_REGION:
  AWS_ENDPOINT_URL:

services:
  head:
    <<: *node
    build: {context: .., dockerfile: docker/Dockerfile, target: cpu}
    command: [head]
    environment:
      <<: *environment
      DASHBOARD_HOST: 0.0.0.0 # inside the container; the port below is what the outside sees
    ports:
      - 127.0.0.1:${DASHBOARD_PORT:-8265}:8265

  worker:
    <<: *node
    command: [worker]
    environment:
      <<: *environment
      HEAD_HOST: head
      NODES_PER_MACHINE: ${WORKERS:-2}
    deploy:
      replicas: ${WORKERS:-2}
    depends_on:
      head: {condition: service_healthy}

volumes:
  shared:
  token:
