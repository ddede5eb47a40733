resources: [../../../../config/samples]
patches:
  - patch: |
      apiVersion: chokepoint.dev/v1alpha1
      kind: IdentityProvider
      metadata: {name: corp}
      spec: {issuer: "http://provider.e2e.svc:8000", insecure: true}
