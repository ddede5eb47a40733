apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - identityprovider.yaml
  - mcpserver.yaml
  - toolreview.yaml
  - agent.yaml
  - delegation.yaml
