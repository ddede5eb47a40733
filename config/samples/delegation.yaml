# Whom the agent may act for.
apiVersion: chokepoint.dev/v1alpha1
kind: Delegation
metadata:
  name: payments-oncall
  namespace: payments
spec:
  agent: issues-agent
  subjects:
    - {kind: User, name: alice}
    - {kind: Group, name: payments-oncall}
    - {kind: ServiceAccount, name: nightly}
