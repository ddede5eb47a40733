apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: payments
resources:
  - ../base
  - toolreview.yaml
  - delegation.yaml
patches:
  - target: {kind: McpServer|Agent}
    patch: |
      - {op: add, path: /spec/environment, value: staging}
