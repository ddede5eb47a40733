{{- /* Editors cannot approve tools and reviewers cannot grant access, so that the two can be different people. */}}
{{- range $role, $builtIn := dict "viewer" "view" "editor" "edit" "reviewer" "admin" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chokepoint-{{ $role }}
  labels:
    {{- include "chokepoint.labels" $ | nindent 4 }}
    {{- if $.Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-{{ $builtIn }}: "true"
    {{- end }}
rules:
  - apiGroups: [chokepoint.dev]
    resources: [agents, delegations, identityproviders, incidents, mcpservers, toolreviews]
    verbs: [get, list, watch]
  {{- if eq $role "editor" }}
  - apiGroups: [chokepoint.dev]
    resources: [agents, delegations, mcpservers]
    verbs: [create, update, patch, delete, deletecollection]
  {{- else if eq $role "reviewer" }}
  - apiGroups: [chokepoint.dev]
    resources: [toolreviews]
    verbs: [create, update, patch, delete, deletecollection]
  # The definitions to review are in each server's catalog.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  {{- end }}
{{- end }}
