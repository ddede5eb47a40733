{{- if eq .Values.stateNamespace.name .Release.Namespace }}
{{- fail "stateNamespace.name must differ from the release's namespace: the token service writes Secrets there, and must not reach the operator's." }}
{{- end }}
{{- if .Values.stateNamespace.create }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Values.stateNamespace.name | quote }}
  labels:
    {{- include "chokepoint.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    {{- include "chokepoint.keep" . | nindent 4 }}
{{- end }}
