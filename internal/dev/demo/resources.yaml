apiVersion: chokepoint.dev/v1alpha1
kind: IdentityProvider
metadata: {name: demo}
spec:
  issuer: $ISSUER
  audiences: [chokepoint]
  prefix: "demo:" # Leaves the empty prefix for a provider of your own.
---
apiVersion: chokepoint.dev/v1alpha1
kind: McpServer
metadata: {name: issues}
spec:
  url: $SERVER
---
apiVersion: chokepoint.dev/v1alpha1
kind: ToolReview
metadata: {name: issues-demo}
spec:
  server: issues
  tools:
    - {name: close_issue, decision: Approved, digest: "sha256:010a1392e65dd2a34c9f71e65a588f976b666e060208fab0cfb6afa21afe735a"}
    - {name: delete_repo, decision: Rejected, note: Never from an agent.}
    - {name: list_issues, decision: Approved, digest: "sha256:3ad312c0d4a4334898099d1ba01a6b3cc38a57d2115458ff56ca244c39491abd"}
---
apiVersion: chokepoint.dev/v1alpha1
kind: Agent
metadata: {name: issues-agent}
spec:
  access:
    - server: issues
      tools:
        - {name: list_issues}
        - {name: close_issue, when: 'args.repo == "payments"'}
        - {name: reopen_issue}
---
apiVersion: chokepoint.dev/v1alpha1
kind: Delegation
metadata: {name: oncall}
spec:
  agent: issues-agent
  subjects:
    - {kind: User, name: "demo:alice"}
    - {kind: Group, name: "demo:oncall"}
