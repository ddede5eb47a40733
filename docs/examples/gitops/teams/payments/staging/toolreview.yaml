apiVersion: chokepoint.dev/v1alpha1
kind: ToolReview
metadata:
  name: issues
spec:
  server: issues
  tools:
    - name: close_issue
      decision: Approved
      digest: sha256:010a1392e65dd2a34c9f71e65a588f976b666e060208fab0cfb6afa21afe735a
    - name: delete_repo
      decision: Rejected
      note: Never from an agent.
    - name: list_issues
      decision: Approved
      digest: sha256:3ad312c0d4a4334898099d1ba01a6b3cc38a57d2115458ff56ca244c39491abd
