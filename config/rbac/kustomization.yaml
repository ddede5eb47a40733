apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# accounts.yaml holds the rules of role.yaml, bound, and the token service's.
resources:
  - accounts.yaml
  - user-roles.yaml
