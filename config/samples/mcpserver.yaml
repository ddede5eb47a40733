# Where the tools are. The server gets a signed token that names the person and the agent;
# status.upstreamToken says how to verify it.
apiVersion: chokepoint.dev/v1alpha1
kind: McpServer
metadata:
  name: issues
  namespace: payments
spec:
  environment: prod
  url: http://issues.payments.svc:8000/mcp
