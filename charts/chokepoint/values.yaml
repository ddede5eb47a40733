# The address that agents use, such as https://chokepoint.example.com. It is written into key files
# and tokens, so choose it before you hand out keys. Empty: the token service's address in the cluster.
origin: ""

# One image holds the operator, the token service and the proxy. docs/install.md says how to build it.
image:
  repository: chokepoint
  # Empty: the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  # Such as [{name: registry}]. Proxies run in their servers' namespaces, so each needs the Secret too.
  pullSecrets: []

# The only namespaces whose resources count. The operator and the token service then get Roles in
# these, and no access to Secrets elsewhere. The namespaces must exist. Empty: all namespaces.
watchNamespaces: []

# Holds what the token service writes: used assertions, grants, and Incidents of unknown callers.
stateNamespace:
  name: chokepoint-state
  create: true

crds:
  # They are upgraded with the chart, and kept on uninstall.
  enabled: true

rbac:
  # Adds chokepoint-viewer, -editor and -reviewer to Kubernetes' view, edit and admin roles.
  aggregate: true

tls:
  # False serves plain HTTP and needs no cert-manager. Use it only where a mesh encrypts the traffic.
  enabled: true
  # Your own issuer, such as {name: corp, kind: Issuer}. Empty: a private CA in this namespace.
  issuerRef: {}
  # More names for the token service's certificate, for clients that reach it with no TLS proxy between.
  dnsNames: []
  # Also duration and renewBefore, such as 2160h. They default to cert-manager's.

# All three workloads also take podLabels, podAnnotations, nodeSelector, tolerations, affinity,
# priorityClassName and env.
operator:
  # One works and the others stand by.
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

tokenService:
  replicas: 2
  # Takes the place of replicas:
  # autoscaling: {minReplicas: 2, maxReplicas: 10, targetCPUPercent: 80}
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}
  # Records used assertions in Valkey rather than in Leases: for high rates, and to issue tokens
  # while the API server is away.
  valkey: {}
  #   url: valkeys://valkey.example.com:6379
  #   passwordSecretRef: {name: valkey, key: password}
  #   caBundle: <PEM, for a private CA>
  extraArgs: []

# Defaults for every proxy. An McpServer's spec.proxy overrides them.
proxy:
  replicas: 2
  # autoscaling: {minReplicas: 2, maxReplicas: 10, targetCPUPercent: 80}
  resources:
    requests: {cpu: 25m, memory: 48Mi}
    limits: {memory: 512Mi}

signingKeys:
  # 0s rotates only on request.
  rotateEvery: 720h
  # The wait between publishing a new key and signing with it.
  signAfter: 1m
  # How long a replaced key is still accepted. Keep it above a token's five minutes.
  retireAfter: 10m

incidents:
  ttl: 72h
  maxPerNamespace: 2000
  max: 20000

# An Ingress or an HTTPRoute exposes the token service at origin, which must then be set.
ingress:
  enabled: false
  className: ""
  # The certificate for origin's host, in this namespace.
  tlsSecretName: ""
  # Merged over those for ingress-nginx, which switch buffering off and verify the backend.
  annotations: {}

httpRoute:
  enabled: false
  # Such as [{name: public, namespace: gateways}].
  parentRefs: []
  # Where the Gateway finds the ca.crt that verifies the token service. Some accept only a ConfigMap.
  backendCA: {group: "", kind: Secret, name: chokepoint-token-service-tls}

# Limits who may connect to Chokepoint's pods. The lists ending in From hold NetworkPolicy peers.
networkPolicy:
  enabled: false
  # Who may reach the token service, besides proxies. Empty: everyone.
  tokenServiceFrom: []
  # Who may read metrics. Empty: no one.
  metricsFrom: []
  # The namespaces whose proxies get a policy, besides watchNamespaces.
  proxyNamespaces: []
  # Who may call those proxies directly, besides the token service.
  proxyFrom: []

monitoring:
  # These two need the Prometheus Operator.
  podMonitors: false
  rules: false
  # Labels by which your Prometheus selects them.
  labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Where the token service and proxies send traces, by OTLP over HTTP: http://collector.otel.svc:4318.
  otlpEndpoint: ""
