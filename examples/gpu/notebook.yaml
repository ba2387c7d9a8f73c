# A notebook that someone left running. Its GPU is given only as a limit.
apiVersion: v1
kind: Pod
metadata:
  name: forgotten-notebook
  labels: { team: data-science }
spec:
  tolerations:
    - { key: nvidia.com/gpu, operator: Exists }
  containers:
    - name: main
      image: example.com/notebook
      resources:
        requests: { cpu: 100m, memory: 256Mi }
        limits: { nvidia.com/gpu: 1 }
