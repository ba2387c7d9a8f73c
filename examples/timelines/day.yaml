# A day at the shop.
#
#   joiner simulate -f examples/shop.yaml --timeline examples/timelines/day.yaml --report day.html
version: 1
duration: 24h
imagePull: 20s
csv: traffic.csv
curves:
  - { workload: worker, min: 2, max: 12, peakAt: "03:00" }
jobs:
  - { name: report, at: 2h, every: 8h, pods: 10, duration: 40m, requests: { cpu: 4, memory: 8Gi } }
soldOut:
  - { zone: us-east-1a, at: 10h, duration: 30m }
