groups:
  - name: prewal
    rules:
      - alert: PrewalSyncedOftenButNotPresized
        expr: |
          (rate(prewal_syncs_total{kind="plain"}[5m]) > 10)
          * on (instance, directory) group_left (reason)
          prewal_state_info{reason!=""}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.directory }} is synced often, but not pre-sized ({{ $labels.reason }})"

      # A process that was killed leaves its last metrics_file behind, which
      # goes on saying "prewal_presizing 1". One that exits says "closed".
      - alert: PrewalMetricsStale
        expr: |
          (time() - prewal_metrics_timestamp_seconds > 120)
          unless on (instance, directory) prewal_state_info{reason="closed"}
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: "The metrics of {{ $labels.directory }} are stale: its process has died, or cannot write its metrics_file"
