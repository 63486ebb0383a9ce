# One worker node that holds all of this machine's GPUs. Needs NVIDIA's container toolkit.
#   docker compose -f docker/compose.yaml -f docker/compose.gpu.yaml up --build --wait
services:
  head:
    image: csa-dist:cuda
    build: {target: cuda}

  worker:
    image: csa-dist:cuda
    shm_size: 16gb
    ulimits: {memlock: -1}
    environment:
      NODES_PER_MACHINE: 1
    deploy:
      replicas: 1 # a second container would claim the same GPUs
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}
