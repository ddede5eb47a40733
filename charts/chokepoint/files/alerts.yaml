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
