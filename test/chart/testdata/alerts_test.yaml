rule_files: [../../../charts/chokepoint/files/alerts.yaml]
tests:
  - name: a healthy install is quiet
    interval: 1m
    input_series:
      - {series: 'chokepoint_decisions_total{server="a/b",event="call",decision="allowed"}', values: 0+6000x30}
      - {series: 'chokepoint_decisions_total{server="a/b",event="call",decision="denied",reason="NotGranted"}', values: 0+1x30}
      - {series: 'chokepoint_decisions_total{server="a/b",event="call",decision="unavailable",reason="ServerTimeout"}', values: 0+1x30}
      - {series: 'chokepoint_server_tools{server="a/b",state="Changed"}', values: 0x30}
      - {series: 'chokepoint_server_tools{server="a/b",state="Pending"}', values: 3x30}
      - {series: 'chokepoint_delegation_next_expiry_timestamp_seconds{workspace="far"}', values: 9000000x30}
      - {series: 'chokepoint_delegation_next_expiry_timestamp_seconds{workspace="past"}', values: 1x30}
      - {series: 'chokepoint_proxy_policy_stale{server="a/b"}', values: 0 1 0x28}
      - {series: chokepoint_replay_store_up, values: 1 0 1x28}
      - {series: 'chokepoint_resources{kind="Agent",ready="true"}', values: 4x30}
      - {series: 'chokepoint_resources{kind="Agent",ready="false"}', values: 0x30}
      - {series: chokepoint_incidents_dropped_total, values: 7x30}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: []}

  - name: each fault fires its alert
    interval: 1m
    input_series:
      - {series: 'chokepoint_decisions_total{server="a/b",event="call",decision="denied",reason="NoDelegation"}', values: 0+60x30}
      - {series: 'chokepoint_decisions_total{event="exchange",decision="allowed"}', values: 0+30x30}
      - {series: 'chokepoint_decisions_total{event="exchange",decision="unavailable",reason="ProviderUnavailable"}', values: 0+10x30}
      - {series: 'chokepoint_server_tools{server="a/b",state="Changed"}', values: 2x30}
      - {series: 'chokepoint_delegation_next_expiry_timestamp_seconds{workspace="a"}', values: 88200x30}
      - {series: 'chokepoint_proxy_policy_stale{server="a/b",pod="1"}', values: 0x30}
      - {series: 'chokepoint_proxy_policy_stale{server="a/b",pod="2"}', values: 1x30}
      - {series: 'chokepoint_replay_store_up{pod="1"}', values: 1x30}
      - {series: 'chokepoint_replay_store_up{pod="2"}', values: 0x30}
      - {series: 'chokepoint_resources{kind="Agent",ready="false"}', values: 1x30}
      - {series: 'chokepoint_incidents_dropped_total{server="a/b"}', values: 0+5x30}
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {value: 1, labels: '{alertname="ChokepointRefusals",server="a/b",event="call",reason="NoDelegation"}'}
          - {value: 1, labels: '{alertname="ChokepointUnavailable",event="exchange",reason="ProviderUnavailable"}'}
          - {value: 1, labels: '{alertname="ChokepointToolChanged",server="a/b"}'}
          - {value: 1, labels: '{alertname="ChokepointDelegationLapsing",workspace="a"}'}
          - {value: 1, labels: '{alertname="ChokepointPolicyStale",server="a/b"}'}
          - {value: 1, labels: '{alertname="ChokepointReplayStoreDown"}'}
          - {value: 1, labels: '{alertname="ChokepointResourceNotReady",kind="Agent"}'}
          - {value: 1, labels: '{alertname="ChokepointIncidentsDropped",server="a/b"}'}
    alert_rule_test:
      - alertname: ChokepointUnavailable
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, event: exchange, reason: ProviderUnavailable}
            exp_annotations:
              summary: "The token service cannot serve 25% of requests: ProviderUnavailable."
              description: Something that it depends on is down. The Incidents with this reason name it.
      - alertname: ChokepointDelegationLapsing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: info, workspace: a}
            exp_annotations:
              summary: A Delegation in a expires in 1d 0h 0m 0s.
              description: Run "chokepoint status" in that namespace, and extend expiresAt if the access is still needed.

  - name: the operator goes away
    interval: 1m
    input_series:
      - {series: 'chokepoint_resources{kind="Agent",ready="true"}', values: 1x5 stale}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 15m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertname="ChokepointOperatorDown",alertstate="firing",severity="critical"}'}
