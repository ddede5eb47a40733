# Generated from the chart by hack/sync-manifests.sh. DO NOT EDIT.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: chokepoint-operator
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: chokepoint
      app.kubernetes.io/component: operator
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: chokepoint-token-service
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: chokepoint
      app.kubernetes.io/component: token-service
  policyTypes: [Ingress]
  ingress:
    - ports:
      - port: 8443
        protocol: TCP
