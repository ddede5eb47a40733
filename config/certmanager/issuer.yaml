# Generated from the chart by hack/sync-manifests.sh. DO NOT EDIT.
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: chokepoint-ca
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
  # cert-manager can be set to delete a Secret along with its Certificate.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  isCA: true
  commonName: Chokepoint CA
  secretName: chokepoint-ca
  duration: 87600h0m0s
  renewBefore: 43800h0m0s
  privateKey:
    algorithm: ECDSA
    size: 256
    # With the same key and name, a ca.crt that an agent already holds verifies what the renewed CA signs.
    rotationPolicy: Never
  issuerRef: {group: cert-manager.io, kind: Issuer, name: chokepoint-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: chokepoint-self-signed
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
spec:
  selfSigned: {}
---
# Namespaced, so that no tenant can ask it for a certificate.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: chokepoint-ca
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
spec:
  ca: {secretName: chokepoint-ca}
