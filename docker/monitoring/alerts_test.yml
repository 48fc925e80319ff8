# promtool test rules alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: a job that holds the lease and keeps up is no alarm
    interval: 1m
    input_series:
      - {series: 'boardlog_projection_lease_held{projection="cards"}', values: 0+0x10}
      - {series: 'boardlog_projection_lag_seconds{projection="cards"}', values: 0.2x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: BoardlogNoProjector}

  - name: writes that nobody projects are one
    interval: 1m
    input_series:
      - {series: 'boardlog_projection_lease_held{projection="cards"}', values: 0+0x10}
      - {series: 'boardlog_projection_lag_seconds{projection="cards"}', values: 0+60x10}
    alert_rule_test:
      - eval_time: 4m
        alertname: BoardlogNoProjector
        exp_alerts:
          - exp_labels: {severity: critical, projection: cards}
            exp_annotations: {summary: No node keeps cards up to date.}

  - name: probes don't hide that every call fails
    interval: 1m
    input_series:
      - {series: 'boardlog_requests_total{call="GET /readyz", code="ok"}', values: 0+360x20}
      - {series: 'boardlog_requests_total{call="GET /metrics", code="ok"}', values: 0+20x20}
      - {series: 'boardlog_requests_total{call="BoardService/Submit", code="unavailable"}', values: 0+6x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: BoardlogErrors
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 100% of requests fail.}
