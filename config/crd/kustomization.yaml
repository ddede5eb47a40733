apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - bases/chokepoint.dev_agents.yaml
  - bases/chokepoint.dev_delegations.yaml
  - bases/chokepoint.dev_identityproviders.yaml
  - bases/chokepoint.dev_incidents.yaml
  - bases/chokepoint.dev_mcpservers.yaml
  - bases/chokepoint.dev_toolreviews.yaml
labels:
  - pairs: {app.kubernetes.io/name: chokepoint}
# Deleting a CRD deletes users' objects.
commonAnnotations:
  argocd.argoproj.io/sync-options: Delete=false,Prune=false
  kustomize.toolkit.fluxcd.io/prune: disabled
