origin: https://chokepoint.staging.example.com
image: {repository: registry.example.com/chokepoint, tag: 0.1.0}
ingress: {enabled: true, className: nginx, tlsSecretName: chokepoint-public}
proxy: {replicas: 1}
