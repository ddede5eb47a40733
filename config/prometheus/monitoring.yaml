# Generated from the chart by hack/sync-manifests.sh. DO NOT EDIT.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: chokepoint-dashboard
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
    grafana_dashboard: "1"
data:
  chokepoint.json: |
    {
      "uid": "chokepoint",
      "title": "Chokepoint",
      "tags": ["chokepoint"],
      "schemaVersion": 39,
      "refresh": "30s",
      "time": {"from": "now-6h", "to": "now"},
      "templating": {"list": [
        {"name": "datasource", "label": "Data source", "type": "datasource", "query": "prometheus"},
        {"name": "server", "label": "Server", "type": "query", "datasource": {"type": "prometheus", "uid": "${datasource}"}, "query": "label_values(chokepoint_proxy_policy_stale, server)", "refresh": 2, "multi": true, "includeAll": true, "allValue": ".*", "current": {"text": "All", "value": "$__all"}}
      ]},
      "panels": [
        {
          "id": 1, "type": "stat", "title": "Changed tools",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "none", "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum(max by (server) (chokepoint_server_tools{state=\"Changed\",server=~\"$server\"}))", "legendFormat": "", "instant": true}
          ]
        },
        {
          "id": 2, "type": "stat", "title": "Tools awaiting review",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 4, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "none", "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}]}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum(max by (server) (chokepoint_server_tools{state=\"Pending\",server=~\"$server\"}))", "legendFormat": "", "instant": true}
          ]
        },
        {
          "id": 3, "type": "stat", "title": "Objects not ready",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 8, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "none", "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum(max by (kind) (chokepoint_resources{ready=\"false\"}))", "legendFormat": "", "instant": true}
          ]
        },
        {
          "id": 4, "type": "stat", "title": "Proxies with a stale policy",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "none", "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum(chokepoint_proxy_policy_stale{server=~\"$server\"})", "legendFormat": "", "instant": true}
          ]
        },
        {
          "id": 5, "type": "stat", "title": "Replicas without a replay store",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 16, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "none", "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum(1 - chokepoint_replay_store_up)", "legendFormat": "", "instant": true}
          ]
        },
        {
          "id": 6, "type": "stat", "title": "Next Delegation expires in",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 20, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "dtdurations", "thresholds": {"mode": "absolute", "steps": [{"color": "orange", "value": null}, {"color": "green", "value": 604800}]}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "min(chokepoint_delegation_next_expiry_timestamp_seconds) - time()", "legendFormat": "", "instant": true}
          ]
        },
        {
          "id": 7, "type": "timeseries", "title": "Calls by decision",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 4, "w": 12, "h": 8},
          "fieldConfig": {"defaults": {"unit": "reqps"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum by (decision) (rate(chokepoint_decisions_total{event=\"call\",server=~\"$server\"}[$__rate_interval]))", "legendFormat": "{{decision}}"}
          ]
        },
        {
          "id": 8, "type": "timeseries", "title": "Refusals by reason",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 4, "w": 12, "h": 8},
          "fieldConfig": {"defaults": {"unit": "reqps"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum by (event, reason) (rate(chokepoint_decisions_total{decision!=\"allowed\",server=~\"$server\"}[$__rate_interval]))", "legendFormat": "{{reason}} ({{event}})"}
          ]
        },
        {
          "id": 9, "type": "timeseries", "title": "Tool calls by outcome",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 12, "w": 12, "h": 8},
          "fieldConfig": {"defaults": {"unit": "reqps"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum by (outcome) (rate(chokepoint_decisions_total{method=\"tools/call\",decision=\"allowed\",server=~\"$server\"}[$__rate_interval]))", "legendFormat": "{{outcome}}"}
          ]
        },
        {
          "id": 10, "type": "timeseries", "title": "Tool call duration, the server's time included",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 12, "w": 12, "h": 8},
          "fieldConfig": {"defaults": {"unit": "s"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "histogram_quantile(0.5, sum by (le) (rate(chokepoint_request_duration_seconds_bucket{method=\"tools/call\",server=~\"$server\"}[$__rate_interval])))", "legendFormat": "median"},
            {"refId": "B", "expr": "histogram_quantile(0.99, sum by (le) (rate(chokepoint_request_duration_seconds_bucket{method=\"tools/call\",server=~\"$server\"}[$__rate_interval])))", "legendFormat": "p99"}
          ]
        },
        {
          "id": 11, "type": "timeseries", "title": "Token exchanges by decision",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 20, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "reqps"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum by (decision) (rate(chokepoint_decisions_total{event=\"exchange\"}[$__rate_interval]))", "legendFormat": "{{decision}}"}
          ]
        },
        {
          "id": 12, "type": "timeseries", "title": "Open requests",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 8, "y": 20, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "none"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum by (server) (chokepoint_proxy_open_requests{server=~\"$server\"})", "legendFormat": "{{server}}"}
          ]
        },
        {
          "id": 13, "type": "timeseries", "title": "Incidents dropped",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 16, "y": 20, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "ops"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum(rate(chokepoint_incidents_dropped_total{server=~\"$server\"}[$__rate_interval]))", "legendFormat": "dropped"}
          ]
        }
      ]
    }
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: chokepoint-operator
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: chokepoint
      app.kubernetes.io/component: operator
  podMetricsEndpoints:
    - port: admin
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: chokepoint-token-service
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: chokepoint
      app.kubernetes.io/component: token-service
  podMetricsEndpoints:
    - port: admin
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: chokepoint-proxy
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: chokepoint
      app.kubernetes.io/component: proxy
  namespaceSelector: {"any":true}
  podMetricsEndpoints:
    - port: admin
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: chokepoint
  namespace: "chokepoint-system"
  labels:
    app.kubernetes.io/name: chokepoint
    app.kubernetes.io/part-of: chokepoint
spec:
  groups:
    - name: chokepoint
      rules:
        - alert: ChokepointRefusals
          expr: sum by (server, event, reason) (rate(chokepoint_decisions_total{decision="denied"}[5m])) > 0.1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: '{{ or $labels.server "The token service" }} keeps refusing requests: {{ $labels.reason }}.'
            description: Run "kubectl get incidents -A", then "chokepoint incident CODE" for the cause and the fix.
        - alert: ChokepointUnavailable
          expr: |
            sum by (server, event, reason) (rate(chokepoint_decisions_total{decision="unavailable"}[5m]))
              / ignoring (reason) group_left
            sum by (server, event) (rate(chokepoint_decisions_total[5m])) > 0.05
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: '{{ or $labels.server "The token service" }} cannot serve {{ $value | humanizePercentage }} of requests: {{ $labels.reason }}.'
            description: Something that it depends on is down. The Incidents with this reason name it.
        - alert: ChokepointToolChanged
          expr: max by (server) (chokepoint_server_tools{state="Changed"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.server }} changed {{ $value }} of its approved tools."
            description: They are hidden and refused until someone approves them. Run "chokepoint review" to see the difference.
        - alert: ChokepointDelegationLapsing
          expr: min by (workspace) (chokepoint_delegation_next_expiry_timestamp_seconds) - time() < 7 * 86400 > 0
          for: 15m
          labels: {severity: info}
          annotations:
            summary: A Delegation in {{ $labels.workspace }} expires in {{ $value | humanizeDuration }}.
            description: Run "chokepoint status" in that namespace, and extend expiresAt if the access is still needed.
        - alert: ChokepointPolicyStale
          expr: max by (server) (chokepoint_proxy_policy_stale) > 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: A proxy of {{ $labels.server }} cannot follow its policy.
            description: If its watch is broken, revocations do not reach it. If the policy is unusable, it refuses everything. Its log says which.
        - alert: ChokepointReplayStoreDown
          expr: min(chokepoint_replay_store_up) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: The token service cannot record assertions, so it issues no tokens.
            description: Check the API server, or Valkey if that is the store. Tokens already issued work for five minutes at most.
        - alert: ChokepointOperatorDown
          expr: absent(chokepoint_resources)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No Chokepoint operator is reporting.
            description: Calls go on, but changes of access do not reach the proxies.
        - alert: ChokepointResourceNotReady
          expr: max by (kind) (chokepoint_resources{ready="false"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value }} of kind {{ $labels.kind }} not in force."
            description: Run "kubectl get chokepoint -A". The Status column gives the cause.
        - alert: ChokepointIncidentsDropped
          expr: sum by (server) (rate(chokepoint_incidents_dropped_total[5m])) > 0
          for: 15m
          labels: {severity: info}
          annotations:
            summary: '{{ or $labels.server "The token service" }} refuses more than it can save as Incidents.'
            description: The audit lines still hold every refusal. Use "chokepoint incident CODE --logs".
