{{- if .Values.networkPolicy.enabled }}
{{- $values := .Values.networkPolicy }}
{{- $metrics := dict "ports" (list (dict "port" 9090 "protocol" "TCP")) "from" $values.metricsFrom }}
{{- $serve := list (dict "port" 8443 "protocol" "TCP") }}
{{- $tokenService := dict "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" .Release.Namespace)) "podSelector" (dict "matchLabels" (include "chokepoint.selector" "token-service" | fromYaml)) }}
{{- $proxies := dict "namespaceSelector" dict "podSelector" (dict "matchLabels" (include "chokepoint.selector" "proxy" | fromYaml)) }}

{{- /* Proxies call the token service's broker, so a limit on its callers must let them in. */}}
{{- $toTokenService := dict "ports" $serve }}
{{- with $values.tokenServiceFrom }}
{{- $_ := set $toTokenService "from" (append . $proxies) }}
{{- end }}
{{- $policies := list (list .Release.Namespace "operator" list) (list .Release.Namespace "token-service" (list $toTokenService)) }}
{{- range concat .Values.watchNamespaces $values.proxyNamespaces | uniq }}
{{- $policies = append $policies (list . "proxy" (list (dict "ports" $serve "from" (prepend $values.proxyFrom $tokenService)))) }}
{{- end }}

{{- range $policies }}
{{- $rules := index . 2 }}
{{- /* An empty "from" would mean everyone. */}}
{{- if $values.metricsFrom }}
{{- $rules = append $rules $metrics }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: chokepoint-{{ index . 1 }}
  namespace: {{ index . 0 | quote }}
  labels:
    {{- include "chokepoint.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "chokepoint.selector" (index . 1) | nindent 6 }}
  policyTypes: [Ingress]
  {{- with $rules }}
  ingress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
