# A standing cluster that grows from zero to four nodes of 8 A100s. Needs KubeRay 1.6 or later.
# Change the image, the node selector, and the sizes if your nodes have under 90 cores or 640 GiB.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: csa-dist
spec:
  rayVersion: 2.61.0
  authOptions:
    mode: token # the operator keeps it in the Secret csa-dist, under auth_token
  enableInTreeAutoscaling: true
  autoscalerOptions:
    idleTimeoutSeconds: 300
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams: {num-cpus: "0", num-gpus: "0", disable-usage-stats: "true"}
    template:
      spec:
        securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
        containers:
          - name: ray-head
            image: registry.example.com/csa-dist:cuda
            resources: # `prepare` runs here, and every job opens its graph here first
              requests: {cpu: "8", memory: 32Gi}
              limits: {cpu: "8", memory: 32Gi}
            envFrom:
              - secretRef: {name: csa-dist-storage, optional: true}
            volumeMounts:
              - {name: cache, mountPath: /srv/cache}
        volumes:
          - {name: cache, emptyDir: {sizeLimit: 100Gi}}
  workerGroupSpecs:
    - groupName: a100
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {object-store-memory: "1073741824"}
      template:
        spec:
          nodeSelector:
            nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
          containers:
            - name: ray-worker
              image: registry.example.com/csa-dist:cuda
              resources: # one pod a node, so that its GPUs share NVLink and one copy of the graph
                requests: {cpu: "88", memory: 600Gi, nvidia.com/gpu: 8}
                limits: {cpu: "88", memory: 600Gi, nvidia.com/gpu: 8}
              env:
                - {name: NCCL_SOCKET_IFNAME, value: eth0}
                - {name: NCCL_DEBUG, value: WARN}
                - {name: TORCH_NCCL_ASYNC_ERROR_HANDLING, value: "1"}
              envFrom:
                - secretRef: {name: csa-dist-storage, optional: true}
              volumeMounts:
                - {name: cache, mountPath: /srv/cache}
                - {name: shm, mountPath: /dev/shm}
          volumes:
            - {name: cache, emptyDir: {sizeLimit: 200Gi}}
            - {name: shm, emptyDir: {medium: Memory, sizeLimit: 64Gi}}
