apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "chokepoint.metadata" (list . "chokepoint-operator") | nindent 2 }}
data:
  config.yaml: |
    {{- include "chokepoint.config" . | nindent 4 }}
