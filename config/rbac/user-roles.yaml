# Generated from the chart by hack/sync-manifests.sh. DO NOT EDIT.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chokepoint-editor
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [chokepoint.dev]
    resources: [agents, delegations, identityproviders, incidents, mcpservers, toolreviews]
    verbs: [get, list, watch]
  - apiGroups: [chokepoint.dev]
    resources: [agents, delegations, mcpservers]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chokepoint-reviewer
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [chokepoint.dev]
    resources: [agents, delegations, identityproviders, incidents, mcpservers, toolreviews]
    verbs: [get, list, watch]
  - apiGroups: [chokepoint.dev]
    resources: [toolreviews]
    verbs: [create, update, patch, delete, deletecollection]
  # The definitions to review are in each server's catalog.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chokepoint-viewer
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [chokepoint.dev]
    resources: [agents, delegations, identityproviders, incidents, mcpservers, toolreviews]
    verbs: [get, list, watch]
