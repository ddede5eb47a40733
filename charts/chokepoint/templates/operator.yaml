{{- $operator := .Values.operator }}
{{- $selector := include "chokepoint.selector" "operator" | fromYaml }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "chokepoint.metadata" (list . "chokepoint-operator") | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "chokepoint.metadata" (list . "chokepoint-operator") | nindent 2 }}
    app.kubernetes.io/component: operator
spec:
  replicas: {{ $operator.replicas }}
  # The operator is ready once the token service is. In a rolling update an old leader could stay
  # on, and block the very change that would mend that. No call passes through the operator.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (deepCopy $selector) ($operator.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (include "chokepoint.config" . | sha256sum) "kubectl.kubernetes.io/default-container" "operator") ($operator.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: chokepoint-operator
      enableServiceLinks: false
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- range $field, $value := pick $operator "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- toYaml $selector | nindent 14 }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ include "chokepoint.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/operator, --config=/etc/chokepoint/config.yaml]
          env:
            - name: CHOKEPOINT_IMAGE
              value: {{ include "chokepoint.image" . | quote }}
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            {{- with $operator.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: admin, containerPort: 9090, protocol: TCP}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml $operator.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/chokepoint, readOnly: true}
      volumes:
        - name: config
          configMap: {name: chokepoint-operator}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "chokepoint.metadata" (list . "chokepoint-operator") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
