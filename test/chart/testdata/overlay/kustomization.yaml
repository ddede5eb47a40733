resources:
  - ../../../../config/default
  - ../../../../config/prometheus
  - ../../../../config/network-policy
images:
  - {name: chokepoint, newName: registry.example.com/chokepoint, newTag: "1.0"}
