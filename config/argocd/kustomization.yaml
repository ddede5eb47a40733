# Add this component to the kustomization that installs Argo CD.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: argocd-cm
    behavior: merge
    files:
      - resource.customizations.health.chokepoint.dev_Agent=health.lua
      - resource.customizations.health.chokepoint.dev_Delegation=health.lua
      - resource.customizations.health.chokepoint.dev_IdentityProvider=health.lua
      - resource.customizations.health.chokepoint.dev_McpServer=health.lua
      - resource.customizations.health.chokepoint.dev_ToolReview=health.lua
