# Generated from the chart by hack/sync-manifests.sh. DO NOT EDIT.
---
apiVersion: v1
kind: Namespace
metadata:
  name: "chokepoint-state"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
