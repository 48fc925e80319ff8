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
      - {series: 'boardlog_requests_total{call="GET /readyz/reads", code="ok"}', values: 0+360x20}
      - {series: 'boardlog_requests_total{call="GET /metrics", code="ok"}', values: 0+20x20}
      - {series: 'boardlog_requests_total{call="BoardService/Submit", code="unavailable"}', values: 0+6x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: BoardlogErrors
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 100% of requests fail.}

  - name: a store that stays unwritable is one alarm, and a short failure is none
    interval: 30s
    input_series:
      - {series: 'boardlog_store_writable{instance="a"}', values: 1 0 1 1 0x6 1x4}
      - {series: 'boardlog_store_writable{instance="b"}', values: 1x14}
    alert_rule_test:
      - {eval_time: 1m, alertname: BoardlogStoreUnwritable}
      - eval_time: 4m
        alertname: BoardlogStoreUnwritable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The log's store is full or has failed a write, so writes are refused."}
      - {eval_time: 7m, alertname: BoardlogStoreUnwritable}

  - name: little room is an alarm, though another node knows no limit
    interval: 1m
    input_series:
      - {series: 'boardlog_store_free_bytes{instance="a"}', values: 104857600x15}
      - {series: 'boardlog_store_free_bytes{instance="b"}', values: NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN}
    alert_rule_test:
      - eval_time: 15m
        alertname: BoardlogDiskFilling
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The log's store has 100MiB left, and is nearly full or will be within a day."}

  - name: losing 1 GiB an hour from 20 is an alarm, once it has gone on for an hour
    interval: 1m
    input_series:
      - {series: boardlog_store_free_bytes, values: 21474836480-17895697x120}
    alert_rule_test:
      - {eval_time: 30m, alertname: BoardlogDiskFilling}
      - eval_time: 2h
        alertname: BoardlogDiskFilling
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The log's store has 18GiB left, and is nearly full or will be within a day."}

  - name: losing 1 GiB an hour from 100 is none
    interval: 1m
    input_series:
      - {series: boardlog_store_free_bytes, values: 107374182400-17895697x120}
    alert_rule_test:
      - {eval_time: 2h, alertname: BoardlogDiskFilling}

  - name: a NATS that states no limit is none
    interval: 5m
    input_series:
      - {series: boardlog_store_free_bytes, values: NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN}
    alert_rule_test:
      - {eval_time: 75m, alertname: BoardlogDiskFilling}

  - name: an index that falls behind is an alarm, and one that fills is none
    interval: 1m
    input_series:
      - {series: 'boardlog_index_lag_commits{instance="stuck"}', values: 50000+100x30}
      - {series: 'boardlog_index_lag_commits{instance="filling"}', values: 90000000-1000000x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: BoardlogIndexStuck
        exp_alerts:
          - exp_labels: {severity: warning, instance: stuck}
            exp_annotations: {summary: "stuck has no usable board index, so boards load slowly."}

  - name: consumers that move to another node are no alarm, and consumers that no node runs are one
    interval: 1m
    input_series:
      - {series: 'boardlog_consumers_leader{instance="a"}', values: 1x4 0x25}
      - {series: 'boardlog_consumers_leader{instance="b"}', values: 0x5 1x9 0x14}
    alert_rule_test:
      - {eval_time: 5m, alertname: BoardlogNoConsumers}
      - {eval_time: 10m, alertname: BoardlogNoConsumers}
      - eval_time: 20m
        alertname: BoardlogNoConsumers
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No node runs the subscriptions, webhooks, rules and notifications."}

  - name: outbound delivery that stays paused for an hour is an alarm
    interval: 1m
    input_series:
      - {series: boardlog_outbound_paused, values: 1x70 0x10}
    alert_rule_test:
      - {eval_time: 30m, alertname: BoardlogOutboundPaused}
      - eval_time: 65m
        alertname: BoardlogOutboundPaused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Webhooks and e-mail are paused."}
      - {eval_time: 75m, alertname: BoardlogOutboundPaused}

  - name: a backup that has stopped is an alarm, and none at all, a restart or one node's old figure is not
    interval: 1m
    input_series:
      - {series: 'boardlog_backup_lag_seconds{instance="a"}', values: NaN NaN NaN NaN 2 2 2 2 2 90 2 2 60+60x4 2}
      - {series: 'boardlog_backup_lag_seconds{instance="b"}', values: NaN NaN NaN NaN 100+60x13}
    alert_rule_test:
      - {eval_time: 3m, alertname: BoardlogBackupBehind}
      - {eval_time: 8m, alertname: BoardlogBackupBehind}
      - {eval_time: 9m, alertname: BoardlogBackupBehind}
      - eval_time: 16m
        alertname: BoardlogBackupBehind
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The continuous backup is 5m 0s behind."}
      - {eval_time: 17m, alertname: BoardlogBackupBehind}
