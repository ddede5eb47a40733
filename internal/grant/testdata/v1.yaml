# A grant in format 1. Never regenerate it: every release must open it.
apiVersion: v1
data:
  grant.jwe: ZXlKaGJHY2lPaUprYVhJaUxDSmxibU1pT2lKQk1qVTJSME5OSW4wLi5VY1FmNS1iSVRzUUpFUUNDLkZzSlplNlZQelI2dlpIblNPWXB4dGhpOXhHaHNjaXdSVXVvTlNIclA3cmJMMUtlSjB3b1dHY0pYYWthUWZGVFFPUTk2UU96RV9mMWhPaFpWWFRzYXlXdngxRGFRSXlxa2dLNWxBWmJJWUVRTmRPRWNKWFE2aEgtMm5VSjJWZmFOcWhabVNiNDJxRTNRUTd2VUdIU09QalhpdnBhR0REQ1U4RG9ybjMwdmlUWkdyUXRSUHBxX0J4UW42SFFXUjZ4T0gwazNBQnpyUzFTRHhWMEFod1QxVWpRY0E1c3VKU2JuVDE4VG5hZDJVamdvNVkzZjdjaE1mQXBqS0JZYm5YSEtXdXVsMWdZLjc5T0tXemdSMTREOWZsS2pjRDcwY2c=
kind: Secret
metadata:
  annotations:
    chokepoint.dev/binding: e67572a0c8b4310f80e756aeb9b5bb551efb0cb39722716e4a486a0cea8f4499
    chokepoint.dev/granted-at: "2027-01-02T14:48:56Z"
    chokepoint.dev/provider: corp
    chokepoint.dev/scopes: read:org repo
    chokepoint.dev/server: payments/github
    chokepoint.dev/subject: alice
  labels:
    app.kubernetes.io/component: grant
    app.kubernetes.io/managed-by: chokepoint
  name: grant-0955086c47619f537055a35970e6f455fb4ac4f3
type: chokepoint.dev/grant
