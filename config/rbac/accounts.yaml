# Generated from the chart by hack/sync-manifests.sh. DO NOT EDIT.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chokepoint-operator-cluster
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
rules:
  - apiGroups:
    - ""
    resources:
    - namespaces
    verbs:
    - list
    - watch
  - apiGroups:
    - chokepoint.dev
    resources:
    - identityproviders
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - chokepoint.dev
    resources:
    - identityproviders/status
    verbs:
    - update
  - apiGroups:
    - events.k8s.io
    resources:
    - events
    verbs:
    - create
    - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chokepoint-operator
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
rules:
  - apiGroups:
    - ""
    resources:
    - configmaps
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - ""
    resources:
    - secrets
    verbs:
    - create
    - delete
    - get
    - list
    - update
    - watch
  - apiGroups:
    - ""
    resources:
    - serviceaccounts
    - services
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - apps
    resources:
    - deployments
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - autoscaling
    resources:
    - horizontalpodautoscalers
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - chokepoint.dev
    resources:
    - agents
    - delegations
    - mcpservers
    - toolreviews
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - chokepoint.dev
    resources:
    - agents/status
    - delegations/status
    - mcpservers/status
    - toolreviews/status
    verbs:
    - update
  - apiGroups:
    - chokepoint.dev
    resources:
    - incidents
    verbs:
    - create
    - delete
    - list
    - patch
  - apiGroups:
    - policy
    resources:
    - poddisruptionbudgets
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - rbac.authorization.k8s.io
    resources:
    - rolebindings
    - roles
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: chokepoint-operator-cluster
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: chokepoint-operator-cluster}
subjects:
  - {kind: ServiceAccount, name: chokepoint-operator, namespace: "chokepoint-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: chokepoint-operator
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: chokepoint-operator}
subjects:
  - {kind: ServiceAccount, name: chokepoint-operator, namespace: "chokepoint-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: chokepoint-operator-system
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
rules:
  - apiGroups:
    - ""
    resources:
    - events
    verbs:
    - create
    - patch
  - apiGroups:
    - cert-manager.io
    resources:
    - certificates
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - create
    - get
    - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: chokepoint-operator-system
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: chokepoint-operator-system}
subjects:
  - {kind: ServiceAccount, name: chokepoint-operator, namespace: "chokepoint-system"}
---
# It owns the workload that the operator makes for it, so that goes when this does.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: chokepoint-token-service
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chokepoint-token-service-cluster
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
rules:
  - apiGroups:
    - chokepoint.dev
    resources:
    - identityproviders
    verbs:
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - namespaces
    verbs:
    - list
    - watch
  - apiGroups:
    - authentication.k8s.io
    resources:
    - tokenreviews
    verbs:
    - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chokepoint-token-service
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
rules:
  - apiGroups:
    - chokepoint.dev
    resources:
    - agents
    - delegations
    - mcpservers
    verbs:
    - list
    - watch
  - apiGroups:
    - chokepoint.dev
    resources:
    - incidents
    verbs:
    - create
    - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: chokepoint-token-service-cluster
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: chokepoint-token-service-cluster}
subjects:
  - {kind: ServiceAccount, name: chokepoint-token-service, namespace: "chokepoint-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: chokepoint-token-service
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: chokepoint-token-service}
subjects:
  - {kind: ServiceAccount, name: chokepoint-token-service, namespace: "chokepoint-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: chokepoint-token-service-system
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
rules:
  - apiGroups:
    - ""
    resourceNames:
    - chokepoint-signing-keys
    - chokepoint-broker
    resources:
    - secrets
    verbs:
    - list
    - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: chokepoint-token-service-state
  namespace: "chokepoint-state"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
rules:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - list
    - create
    - delete
  - apiGroups:
    - ""
    resources:
    - secrets
    verbs:
    - get
    - list
    - watch
    - create
    - update
    - delete
  - apiGroups:
    - chokepoint.dev
    resources:
    - incidents
    verbs:
    - create
    - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: chokepoint-token-service-system
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: chokepoint-token-service-system}
subjects:
  - {kind: ServiceAccount, name: chokepoint-token-service, namespace: "chokepoint-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: chokepoint-token-service-state
  namespace: "chokepoint-state"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: chokepoint-token-service-state}
subjects:
  - {kind: ServiceAccount, name: chokepoint-token-service, namespace: "chokepoint-system"}
