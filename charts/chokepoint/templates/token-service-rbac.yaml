# It owns the workload that the operator makes for it, so that goes when this does.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "chokepoint.metadata" (list . "chokepoint-token-service") | nindent 2 }}
{{- $rules := .Files.Get "files/token-service-rules.yaml" | fromYaml }}
{{- $roles := list (list "chokepoint-token-service-cluster" "" $rules.cluster) }}
{{- $roles = append $roles (list "chokepoint-token-service-system" .Release.Namespace $rules.system) }}
{{- $roles = append $roles (list "chokepoint-token-service-state" .Values.stateNamespace.name $rules.state) }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- $roles = append $roles (list "chokepoint-token-service" . $rules.watched) }}
{{- end }}
{{- range $roles }}
{{- include "chokepoint.role" . }}
{{- include "chokepoint.binding" (list (index . 0) (index . 1) $ "chokepoint-token-service") }}
{{- end }}
