apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: chokepoint, namespace: argocd}
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc", namespace: chokepoint-system}
  sources:
    - repoURL: https://github.com/chokepoint-operator/chokepoint
      targetRevision: main # Pin the commit that your image was built from.
      path: charts/chokepoint
      helm:
        valueFiles: [$config/platform/prod/values.yaml]
    - {repoURL: "https://git.example.com/agents", targetRevision: main, ref: config}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: agent-access, namespace: argocd}
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc"}
  source: {repoURL: "https://git.example.com/agents", targetRevision: main, path: clusters/prod}
  syncPolicy:
    # Without prune, a Delegation that is removed from Git stays in force.
    automated: {prune: true, selfHeal: true}
    retry: {limit: 10}
