origin: https://chokepoint.example.com
image: {repository: "registry.example.com:5000/chokepoint", tag: "1.0", pullSecrets: [{name: registry}]}
watchNamespaces: [payments, "123"]
stateNamespace: {name: records}
tls: {duration: 2160h, renewBefore: 720h, dnsNames: [chokepoint.example.com]}
operator: &workload
  podLabels: {team: platform}
  podAnnotations: {linkerd.io/inject: enabled}
  nodeSelector: {pool: system}
  tolerations: [{key: system, operator: Exists}]
  affinity: {nodeAffinity: {}}
  priorityClassName: high
  env: [{name: HTTPS_PROXY, value: "http://egress:3128"}]
tokenService:
  <<: *workload
  autoscaling: {minReplicas: 2, maxReplicas: 6}
  valkey: {url: "rediss://valkey:6379", passwordSecretRef: {name: valkey, key: password}}
proxy:
  <<: *workload
  autoscaling: {minReplicas: 2, maxReplicas: 4, targetCPUPercent: 60}
incidents: {max: 2000000}
ingress:
  enabled: true
  className: nginx
  tlsSecretName: public
  annotations: {nginx.ingress.kubernetes.io/proxy-read-timeout: "600"}
httpRoute: {enabled: true, parentRefs: [{name: public, namespace: gateways}]}
networkPolicy:
  enabled: true
  proxyNamespaces: [payments, support]
  tokenServiceFrom: [{namespaceSelector: {matchLabels: {agents: "true"}}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
monitoring: {podMonitors: true, rules: true, dashboard: true, labels: {release: prometheus}, otlpEndpoint: "http://collector:4318"}
