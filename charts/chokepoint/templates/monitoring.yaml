{{- $missing := "monitoring.podMonitors and monitoring.rules need the Prometheus Operator, which is not installed in this cluster." }}
{{- if .Values.monitoring.podMonitors }}
{{- include "chokepoint.requireAPI" (list . "monitoring.coreos.com/v1" $missing) }}
{{- range list "operator" "token-service" "proxy" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: chokepoint-{{ . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge (include "chokepoint.labels" $ | fromYaml) $.Values.monitoring.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "chokepoint.selector" . | nindent 6 }}
  {{- if eq . "proxy" }}
  namespaceSelector: {{ ternary (dict "any" true) (dict "matchNames" $.Values.watchNamespaces) (empty $.Values.watchNamespaces) | toJson }}
  {{- end }}
  podMetricsEndpoints:
    - port: admin
{{- end }}
{{- end }}
{{- if .Values.monitoring.rules }}
{{- include "chokepoint.requireAPI" (list . "monitoring.coreos.com/v1" $missing) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: chokepoint
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "chokepoint.labels" . | fromYaml) .Values.monitoring.labels | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "chokepoint.metadata" (list . "chokepoint-dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  chokepoint.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
