{{- /* Here rather than in crds/, which Helm never upgrades. Deleting a CRD deletes users' objects, so they are kept. */}}
{{- if .Values.crds.enabled }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata "labels" (include "chokepoint.labels" $ | fromYaml) }}
{{- $_ := merge $crd.metadata.annotations (include "chokepoint.keep" $ | fromYaml) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
