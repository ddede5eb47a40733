apiVersion: chokepoint.dev/v1alpha1
kind: Delegation
metadata:
  name: payments-developers
spec:
  agent: issues-agent
  subjects:
    - {kind: Group, name: payments-developers}
