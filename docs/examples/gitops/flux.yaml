apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: chokepoint, namespace: flux-system}
spec:
  interval: 1h
  url: https://github.com/chokepoint-operator/chokepoint
  ref: {branch: main} # Pin the commit that your image was built from.
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: chokepoint, namespace: flux-system}
spec:
  interval: 10m
  releaseName: chokepoint
  targetNamespace: chokepoint-system
  install: {createNamespace: true}
  driftDetection: {mode: enabled}
  chart:
    spec:
      chart: charts/chokepoint
      reconcileStrategy: Revision
      sourceRef: {kind: GitRepository, name: chokepoint}
  # Make this from platform/prod/values.yaml with a configMapGenerator.
  valuesFrom: [{kind: ConfigMap, name: chokepoint-values}]
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: agent-access, namespace: flux-system}
spec:
  interval: 10m
  retryInterval: 30s
  sourceRef: {kind: GitRepository, name: flux-system}
  path: clusters/prod
  # Without prune, a Delegation that is removed from Git stays in force.
  prune: true
  wait: true
