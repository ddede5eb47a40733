# What the token service may do, by where.
cluster:
  - {apiGroups: [chokepoint.dev], resources: [identityproviders], verbs: [list, watch]}
  # Labels, for sharedWith.namespaceSelector.
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
watched:
  - {apiGroups: [chokepoint.dev], resources: [agents, delegations, mcpservers], verbs: [list, watch]}
  - {apiGroups: [chokepoint.dev], resources: [incidents], verbs: [create, patch]}
system:
  - {apiGroups: [""], resources: [secrets], resourceNames: [chokepoint-signing-keys, chokepoint-broker], verbs: [list, watch]}
state:
  # Used assertions.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, create, delete]}
  # Grants.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [chokepoint.dev], resources: [incidents], verbs: [create, patch]}
