apiVersion: v1
kind: Namespace
metadata:
  name: payments
---
apiVersion: chokepoint.dev/v1alpha1
kind: McpServer
metadata:
  name: issues
spec:
  url: http://issues.payments.svc:8000/mcp
---
apiVersion: chokepoint.dev/v1alpha1
kind: Agent
metadata:
  name: issues-agent
spec:
  access:
    - server: issues
      tools:
        - name: list_issues
        - name: close_issue
          when: args.repo == "payments"
