apiVersion: chokepoint.dev/v1alpha1
kind: IdentityProvider
metadata:
  name: corp
spec:
  issuer: https://login.example.com/realms/ops
  audiences: [chokepoint]
