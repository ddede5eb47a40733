resources: [argocd-cm.yaml]
components: [../../../../config/argocd]
namespace: argocd
