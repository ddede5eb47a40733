# Which definitions a model may see. These digests are those of the sample server in
# internal/dev/issues; `chokepoint review issues -n payments` writes this object for yours.
apiVersion: chokepoint.dev/v1alpha1
kind: ToolReview
metadata:
  name: issues
  namespace: payments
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
