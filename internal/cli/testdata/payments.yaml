apiVersion: chokepoint.dev/v1alpha1
kind: McpServer
metadata: {name: issues, namespace: payments}
spec:
  url: http://issues.payments.svc:8000/mcp
---
apiVersion: chokepoint.dev/v1alpha1
kind: ToolReview
metadata: {name: issues, namespace: payments}
spec:
  server: issues
  tools:
    - name: close_issue
      decision: Approved
      digest: sha256:5328b1cb17ebd4c97f8b304a7c6b1e146048742f7019f4d71da58401f9a110e6
      definition: {name: close_issue, inputSchema: {properties: {repo: {type: string}}}}
    - name: list_issues
      decision: Approved
      digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
---
apiVersion: chokepoint.dev/v1alpha1
kind: Agent
metadata: {name: bot, namespace: payments}
spec:
  access:
    - server: issues
      tools:
        - name: list_issues
        - name: close_issue
          when: args.repo == "7"
---
apiVersion: chokepoint.dev/v1alpha1
kind: Delegation
metadata: {name: oncall, namespace: payments}
spec:
  agent: bot
  subjects:
    - {kind: Group, name: oncall}
  limitTo: [{server: issues, tools: [{name: list_issues}]}]
