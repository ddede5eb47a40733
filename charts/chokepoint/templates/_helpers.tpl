{{- define "chokepoint.labels" -}}
app.kubernetes.io/name: chokepoint
app.kubernetes.io/part-of: chokepoint
{{- end }}

{{- /* The metadata of an object in the release's namespace. Takes (list $ NAME). */}}
{{- define "chokepoint.metadata" -}}
name: {{ index . 1 }}
namespace: {{ (index . 0).Release.Namespace | quote }}
labels:
  {{- include "chokepoint.labels" (index . 0) | nindent 2 }}
{{- end }}

{{- /* Annotations that stop Helm, Argo CD and Flux from deleting an object that holds data. */}}
{{- define "chokepoint.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Delete=false,Prune=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{- /* The labels of a component's pods. Takes operator, token-service or proxy. */}}
{{- define "chokepoint.selector" -}}
app.kubernetes.io/name: chokepoint
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "chokepoint.image" -}}
{{- with .Values.image -}}
{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}

{{- define "chokepoint.tokenServiceHost" -}}
chokepoint-token-service.{{ .Release.Namespace }}.svc
{{- end }}

{{- /* The name that an Ingress or HTTPRoute answers to. */}}
{{- define "chokepoint.publicHost" -}}
{{- (required "Set origin to the address that agents will use, such as https://chokepoint.example.com: the Ingress or HTTPRoute takes its host from it." .Values.origin | urlParse).hostname }}
{{- end }}

{{- /* Stops an install whose cluster lacks an API. Takes (list $ GROUP/VERSION MESSAGE).
lookup finds nothing under "helm template", which has no cluster to ask and so is let through. */}}
{{- define "chokepoint.requireAPI" -}}
{{- if not ((index . 0).Capabilities.APIVersions.Has (index . 1)) }}
{{- if lookup "v1" "Namespace" "" "kube-system" }}
{{- fail (index . 2) }}
{{- end }}
{{- end }}
{{- end }}

{{- /* A Role in a namespace or, with none, a ClusterRole. Takes (list NAME NAMESPACE RULES). */}}
{{- define "chokepoint.role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if index . 1 }}Role{{ else }}ClusterRole{{ end }}
{{ include "chokepoint.roleMetadata" . }}
rules:
  {{- index . 2 | toYaml | nindent 2 }}
{{- end }}

{{- /* Binds that role to a ServiceAccount of the release. Takes (list NAME NAMESPACE $ ACCOUNT). */}}
{{- define "chokepoint.binding" }}
{{- $kind := ternary "ClusterRole" "Role" (empty (index . 1)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "chokepoint.roleMetadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ index . 0 }}}
subjects:
  - {kind: ServiceAccount, name: {{ index . 3 }}, namespace: {{ (index . 2).Release.Namespace | quote }}}
{{- end }}

{{- define "chokepoint.roleMetadata" -}}
metadata:
  name: {{ index . 0 }}
  {{- with index . 1 }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "chokepoint.labels" . | nindent 4 }}
{{- end }}

{{- /* The operator's configuration file. */}}
{{- define "chokepoint.config" -}}
{{- $config := pick .Values "origin" "watchNamespaces" "tls" "proxy" "tokenService" "signingKeys" "incidents" | deepCopy }}
{{- $_ := merge $config (dict "namespace" .Release.Namespace "stateNamespace" .Values.stateNamespace.name "imagePullPolicy" .Values.image.pullPolicy "imagePullSecrets" .Values.image.pullSecrets) }}
{{- with .Values.monitoring.otlpEndpoint }}
{{- $_ := set $config "env" (list (dict "name" "OTEL_EXPORTER_OTLP_ENDPOINT" "value" .)) }}
{{- end }}
{{- range $name := list "proxy" "tokenService" }}
{{- with (get $config $name).autoscaling }}
{{- if gt (int .minReplicas) (int .maxReplicas) }}
{{- fail (printf "%s.autoscaling.maxReplicas must be at least minReplicas." $name) }}
{{- end }}
{{- end }}
{{- end }}
{{- toYaml $config }}
{{- end }}
