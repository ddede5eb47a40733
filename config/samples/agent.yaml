# The most that the agent may do, for anyone. Its key file appears in the Secret issues-agent-chokepoint.
apiVersion: chokepoint.dev/v1alpha1
kind: Agent
metadata:
  name: issues-agent
  namespace: payments
spec:
  environment: prod
  access:
    - server: issues
      tools:
        - name: list_issues
        - name: close_issue
          when: args.repo == "payments"
