# Lets an overlay's "images" also set CHOKEPOINT_IMAGE, which proxies and the token service run.
images:
  - {kind: Deployment, path: "spec/template/spec/containers[]/env[]/value"}
