image: {repository: chokepoint.test/upgraded}
# The new pods reach the API server through the tests' forwarder: "kubernetes"
# is a name in the API server's certificate, and the tests give it a Service in each namespace.
tokenService: &forwarded
  env:
    - {name: KUBERNETES_SERVICE_HOST, value: kubernetes}
    - {name: KUBERNETES_SERVICE_PORT, value: "8000"}
proxy: *forwarded
