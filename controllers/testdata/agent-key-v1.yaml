# The key was made for this test, and opens nothing.
apiVersion: v1
kind: Secret
metadata:
  name: helper-chokepoint
  labels:
    app.kubernetes.io/component: agent-key
    app.kubernetes.io/managed-by: chokepoint
    app.kubernetes.io/name: chokepoint
  annotations:
    chokepoint.dev/key-history: '{"version":1,"since":"2026-01-01T00:00:00Z","request":"first","previous":[{"public":{"kty":"EC","crv":"P-256","x":"RlYonQjbL5ms5wqE-n5vgafyE76RGQqoVyS_j1M4ruo","y":"oNUBDrjFFj0FidxfMWphzdu_JSScZHOVarl0Yc2zMNw","kid":"7-yT1yILejrq2krE7oTAWpmcnrq-UsFrylqVJmmeqNE","use":"sig","alg":"ES256"},"replacedAt":"2026-01-01T00:00:00Z"}]}'
    chokepoint.dev/made-for: helper
    chokepoint.dev/owner-uid: 0b0f6c1e-54a1-4a43-9c53-0d6c1f6a7e01
    chokepoint.dev/secret-uid: 7c1d2f9a-3be4-4f0c-8a77-5e9b2c4d1a02
stringData:
  helper.chokepoint.json: |
    {
      "client_id": "payments/helper",
      "token_endpoint": "https://old.example.com/api/v1/oauth/token",
      "kid": "aTzs3ihFHEaP4nL9DOXivWJw-d8POyYL0GnKorM9isc",
      "private_key": {
        "kty": "EC",
        "crv": "P-256",
        "x": "pNk4nhf7X42nWExPpMDQLMT2J8P86z_BiR3dCsjdVF8",
        "y": "YJFVL54nh4Fx7K0ZAsDBooppRqSMjLmiGpMpyDi2ix0",
        "d": "aBoyI0uxvd39Jf3FHgDWNC8pd7ede9WV1f3BCDvfwt0",
        "kid": "aTzs3ihFHEaP4nL9DOXivWJw-d8POyYL0GnKorM9isc",
        "use": "sig",
        "alg": "ES256"
      },
      "servers": {}
    }
