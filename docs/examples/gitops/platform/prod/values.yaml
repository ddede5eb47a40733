origin: https://chokepoint.example.com
image: {repository: registry.example.com/chokepoint, tag: 0.1.0}
ingress: {enabled: true, className: nginx, tlsSecretName: chokepoint-public}
monitoring: {podMonitors: true, rules: true, dashboard: true}
