{{- if .Values.ingress.enabled }}
{{- $host := include "chokepoint.publicHost" . }}
{{- $annotations := dict }}
{{- /* MCP replies are streams that may be silent for as long as a tool runs, and requests may be large. */}}
{{- $nginx := dict "proxy-buffering" "off" "proxy-request-buffering" "off" "proxy-read-timeout" "7200" "proxy-send-timeout" "7200" "proxy-body-size" "16m" "proxy-buffer-size" "32k" }}
{{- if .Values.tls.enabled }}
{{- $_ := merge $nginx (dict "backend-protocol" "HTTPS" "proxy-ssl-verify" "on" "proxy-ssl-verify-depth" "3" "proxy-ssl-name" (include "chokepoint.tokenServiceHost" .) "proxy-ssl-secret" (printf "%s/chokepoint-token-service-tls" .Release.Namespace)) }}
{{- end }}
{{- range $key, $value := $nginx }}
{{- $_ := set $annotations (print "nginx.ingress.kubernetes.io/" $key) $value }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "chokepoint.metadata" (list . "chokepoint") | nindent 2 }}
  annotations:
    {{- mergeOverwrite $annotations .Values.ingress.annotations | toYaml | nindent 4 }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- if hasPrefix "https://" .Values.origin }}
  tls:
    - hosts: [{{ $host | quote }}]
      {{- with .Values.ingress.tlsSecretName }}
      secretName: {{ . | quote }}
      {{- end }}
  {{- end }}
  rules:
    - host: {{ $host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: chokepoint-token-service, port: {number: 8443}}
{{- end }}
