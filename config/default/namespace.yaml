apiVersion: v1
kind: Namespace
metadata:
  name: chokepoint-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
  # It holds the signing keys and the CA.
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
