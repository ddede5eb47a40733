# Generated from the chart by hack/sync-manifests.sh. DO NOT EDIT.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: chokepoint-operator
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: operator
      app.kubernetes.io/name: chokepoint
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: chokepoint-operator
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chokepoint-operator
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
    app.kubernetes.io/component: operator
spec:
  replicas: 2
  # The operator is ready once the token service is. In a rolling update an old leader could stay
  # on, and block the very change that would mend that. No call passes through the operator.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/component: operator
      app.kubernetes.io/name: chokepoint
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/name: chokepoint
      annotations:
        kubectl.kubernetes.io/default-container: operator
    spec:
      serviceAccountName: chokepoint-operator
      enableServiceLinks: false
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: operator
              app.kubernetes.io/name: chokepoint
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: operator
              app.kubernetes.io/name: chokepoint
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: "chokepoint:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [/operator, --config=/etc/chokepoint/config.yaml]
          env:
            - name: CHOKEPOINT_IMAGE
              value: "chokepoint:0.1.0"
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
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
            limits:
              memory: 1Gi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/chokepoint, readOnly: true}
      volumes:
        - name: config
          configMap: {name: chokepoint-operator}
