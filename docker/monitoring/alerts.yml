# docs/guides/incident.md says what to do about each alert.
groups:
  - name: boardlog
    rules:
      - alert: BoardlogDown
        expr: absent(boardlog_ready == 1)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No node is ready."}
      - alert: BoardlogNodeDown
        expr: up{job="boardlog"} == 0 or boardlog_ready == 0
        for: 3m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is down or not ready."}
      - alert: BoardlogLogBroken
        expr: increase(boardlog_log_breaks_total[15m]) > 0 or (boardlog_log_breaks_total > 0 unless boardlog_log_breaks_total offset 15m)
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has met a break in a board's history."}
      - alert: BoardlogStoreUnwritable
        expr: min(boardlog_store_writable) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The log's store is full or has failed a write, so writes are refused."}
      - alert: BoardlogDiskFilling
        # Fires if less than 256 MiB is free, or if the store will be full within a day at the rate of the last
        # six hours. The prediction needs an hour of samples. A NATS server that states no limit gives NaN,
        # which fails every comparison and so never fires.
        expr: >-
          min(
            boardlog_store_free_bytes < 256 * 1024 * 1024
            or (boardlog_store_free_bytes
              and predict_linear(boardlog_store_free_bytes[6h], 24 * 3600) < 0
              and boardlog_store_free_bytes offset 1h)
          )
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The log's store has {{ $value | humanize1024 }}B left, and is nearly full or will be within a day."}
      - alert: BoardlogErrors
        # The total leaves out probes and scrapes, because in quiet hours they far outnumber real calls.
        expr: >-
          sum(rate(boardlog_requests_total{code=~"internal|unknown|unavailable"}[5m]))
          / sum(rate(boardlog_requests_total{call!~"GET /(readyz|readyz/reads|healthz|metrics)|/grpc.health.*"}[5m])) > 0.02
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "{{ $value | humanizePercentage }} of requests fail."}
      - alert: BoardlogShedding
        expr: sum(rate(boardlog_requests_total{code="resource_exhausted"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Requests are being refused for load."}
      - alert: BoardlogSlowAppends
        expr: histogram_quantile(0.99, sum by (le) (rate(boardlog_append_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One append in a hundred takes {{ $value | humanizeDuration }}."}
      - alert: BoardlogCursorsReset
        expr: sum(increase(boardlog_resets_total[15m])) > 20
        labels: {severity: warning}
        annotations: {summary: "Clients hold cursors that this log does not."}
      - alert: BoardlogIndexStuck
        # A fill lowers the lag, so only an index that is not being filled raises the alert.
        expr: boardlog_index_lag_commits > 10000 and deriv(boardlog_index_lag_commits[5m]) >= 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has no usable board index, so boards load slowly."}
      - alert: BoardlogBug
        expr: increase(boardlog_panics_total[15m]) + increase(boardlog_leaks_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has panicked or leaked."}
      - alert: BoardlogQueriesDown
        expr: max by (projection) (boardlog_projection_available) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Queries of {{ $labels.projection }} are refused."}
      - alert: BoardlogNoProjector
        # A job in a separate process can hold the lease without reporting this metric. Such a job keeps the lag
        # low, so the alert also requires a high lag.
        expr: sum by (projection) (boardlog_projection_lease_held) == 0 and max by (projection) (boardlog_projection_lag_seconds) > 30
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "No node keeps {{ $labels.projection }} up to date."}
      - alert: BoardlogProjectionBehind
        expr: max by (projection) (boardlog_projection_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.projection }} is {{ $value | humanizeDuration }} behind."}
      - alert: BoardlogBoardsParked
        expr: max by (projection) (boardlog_projection_parked_boards) > 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} boards are parked in {{ $labels.projection }}."}
      - alert: BoardlogNoConsumers
        expr: sum(boardlog_consumers_leader) == 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "No node runs the subscriptions, webhooks, rules and notifications."}
      - alert: BoardlogOutboundPaused
        expr: max(boardlog_outbound_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "Webhooks and e-mail are paused."}
      - alert: BoardlogBackupBehind
        # The lag is NaN unless `boardlog backup --follow` is in use. It keeps rising if that command dies.
        expr: min(boardlog_backup_lag_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The continuous backup is {{ $value | humanizeDuration }} behind."}
