{{- /* The rules are generated from the controllers' markers. Here they are only placed and bound. */}}
{{- $rules := dict }}
{{- range .Files.Get "files/operator-roles.yaml" | trimPrefix "---\n" | splitList "\n---\n" }}
{{- $role := fromYaml . }}
{{- $_ := set $rules $role.metadata.name $role.rules }}
{{- end }}
{{- $namespaced := get $rules "chokepoint-operator" }}
{{- $roles := list (list "chokepoint-operator-cluster" "" (get $rules "chokepoint-operator-cluster")) }}
{{- $roles = append $roles (list "chokepoint-operator-system" .Release.Namespace (get $rules "chokepoint-operator-system")) }}
{{- if .Values.watchNamespaces }}
{{- range append .Values.watchNamespaces .Release.Namespace | uniq }}
{{- $roles = append $roles (list "chokepoint-operator" . $namespaced) }}
{{- end }}
{{- range $namespaced }}
{{- if has "incidents" .resources }}
{{- $roles = append $roles (list "chokepoint-operator-state" $.Values.stateNamespace.name (list .)) }}
{{- end }}
{{- end }}
{{- else }}
{{- $roles = append $roles (list "chokepoint-operator" "" $namespaced) }}
{{- end }}
{{- range $roles }}
{{- include "chokepoint.role" . }}
{{- include "chokepoint.binding" (list (index . 0) (index . 1) $ "chokepoint-operator") }}
{{- end }}
