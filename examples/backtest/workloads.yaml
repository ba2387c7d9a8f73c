# The workloads of the made-up shop whose history is in history.json.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: { name: default }
spec:
  role: shop-nodes
  amiSelectorTerms: [{ alias: al2023@latest }]
  subnetSelectorTerms: [{ tags: { karpenter.sh/discovery: shop } }]
  securityGroupSelectorTerms: [{ tags: { karpenter.sh/discovery: shop } }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: web, namespace: storefront }
spec:
  replicas: 12
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: web
          image: example.com/web:1
          resources:
            requests: { cpu: 1, memory: 2Gi }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: api, namespace: checkout }
spec:
  replicas: 4
  selector:
    matchLabels: { app: api }
  template:
    metadata:
      labels: { app: api }
    spec:
      containers:
        - name: api
          image: example.com/api:1
          resources:
            requests: { cpu: 2, memory: 3Gi }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: index, namespace: search }
spec:
  replicas: 3
  selector:
    matchLabels: { app: index }
  template:
    metadata:
      labels: { app: index }
    spec:
      containers:
        - name: index
          image: example.com/index:1
          resources:
            requests: { cpu: 2, memory: 12Gi }
  serviceName: index
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 100Gi }
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
  namespace: analytics
  annotations: { joiner.sh/simulated-duration: 50m }
spec:
  schedule: "0 2,14 * * *"
  jobTemplate:
    spec:
      parallelism: 6
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: report
              image: example.com/report:1
              resources:
                requests: { cpu: 6, memory: 16Gi }
