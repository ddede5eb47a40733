{{- if .Values.httpRoute.enabled }}
{{- include "chokepoint.requireAPI" (list . "gateway.networking.k8s.io/v1" "httpRoute.enabled needs the Gateway API, which is not installed in this cluster.") }}
{{- if not .Values.httpRoute.parentRefs }}
{{- fail "Set httpRoute.parentRefs to the Gateway that the route attaches to." }}
{{- end }}
# Defaults are written out, since GitOps tools report those that are filled in inside lists as drift.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  {{- include "chokepoint.metadata" (list . "chokepoint") | nindent 2 }}
spec:
  parentRefs:
    {{- range .Values.httpRoute.parentRefs }}
    - {{ merge (deepCopy .) (dict "group" "gateway.networking.k8s.io" "kind" "Gateway") | toJson }}
    {{- end }}
  hostnames: [{{ include "chokepoint.publicHost" . | quote }}]
  rules:
    - matches:
        - path: {type: PathPrefix, value: /}
      # No limit here: each McpServer has its own, and a standing stream ends with its token.
      timeouts: {request: 0s}
      backendRefs:
        - {group: "", kind: Service, name: chokepoint-token-service, port: 8443, weight: 1}
{{- if .Values.tls.enabled }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata:
  {{- include "chokepoint.metadata" (list . "chokepoint") | nindent 2 }}
spec:
  targetRefs:
    - {group: "", kind: Service, name: chokepoint-token-service}
  validation:
    hostname: {{ include "chokepoint.tokenServiceHost" . }}
    caCertificateRefs:
      - {{ toJson .Values.httpRoute.backendCA }}
{{- end }}
{{- end }}
