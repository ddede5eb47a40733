apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - operator.yaml
configMapGenerator:
  - name: chokepoint-operator
    namespace: chokepoint-system
    files: [config.yaml]
configurations:
  - images.yaml
