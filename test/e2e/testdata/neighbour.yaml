# A second server in the sample agent's namespace, and another tenant.
apiVersion: chokepoint.dev/v1alpha1
kind: McpServer
metadata: {name: wiki, namespace: payments}
spec:
  environment: prod
  url: http://wiki.payments.svc:8000/mcp
  proxy: {replicas: 1}
---
apiVersion: chokepoint.dev/v1alpha1
kind: McpServer
metadata: {name: tickets, namespace: support}
spec:
  url: http://tickets.support.svc:8000/mcp
  proxy:
    autoscaling: {minReplicas: 1, maxReplicas: 2}
---
apiVersion: chokepoint.dev/v1alpha1
kind: Agent
metadata: {name: helper, namespace: support}
spec:
  access: [{server: tickets, tools: [{name: "*"}]}]
