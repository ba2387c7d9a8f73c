# The load with which history.json was recorded.
duration: 48h
curves:
  - { workload: storefront/web, min: 8, max: 36, peakAt: "19:00", every: 30m }
  - { workload: checkout/api, min: 3, max: 12, peakAt: "17:00", every: 30m }
