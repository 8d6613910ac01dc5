groups:
  - name: prewal
    rules:
      # The reason is not a label of the alert, since a change of label would
      # restart the 15 minutes. The summary looks up the present one.
      - alert: PrewalSyncedOftenButNotPresized
        expr: |
          (rate(prewal_syncs_total{kind="plain"}[5m]) > 10)
          and on (instance, directory) prewal_state_info{reason!=""}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.directory }} is synced often, but not pre-sized
            {{- with printf "prewal_state_info{instance=%q, directory=%q, reason!=''}" $labels.instance $labels.directory | query }}
            ({{ . | first | label "reason" }}){{ end }}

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
