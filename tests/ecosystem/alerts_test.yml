rule_files:
  - ../../deploy/alerts.yml
tests:
  - interval: 1m
    input_series:
      - series: prewal_syncs_total{instance="a", directory="/busy", kind="plain"}
        values: 0+6000x30
      - series: prewal_state_info{instance="a", directory="/busy", reason="being_read"}
        values: 1x30
      - series: prewal_syncs_total{instance="a", directory="/quiet", kind="plain"}
        values: 0+6x30
      - series: prewal_state_info{instance="a", directory="/quiet", reason="rarely_synced"}
        values: 1x30
      - series: prewal_syncs_total{instance="a", directory="/fast", kind="presized"}
        values: 0+6000x30
      - series: prewal_state_info{instance="a", directory="/fast"}
        values: 1x30
    alert_rule_test:
      - eval_time: 25m
        alertname: PrewalSyncedOftenButNotPresized
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, directory: /busy, kind: plain}
            exp_annotations:
              summary: /busy is synced often, but not pre-sized (being_read)

  # The reason changes after ten minutes. The path is one that needs quoting.
  - interval: 1m
    input_series:
      - series: prewal_syncs_total{instance="a", directory="/a\"b\\c", kind="plain"}
        values: 0+6000x30
      - series: prewal_state_info{instance="a", directory="/a\"b\\c", reason="being_read"}
        values: 1x10 stale
      - series: prewal_state_info{instance="a", directory="/a\"b\\c", reason="paused"}
        values: _x11 1x10 stale
      - series: prewal_state_info{instance="a", directory="/a\"b\\c"}
        values: _x22 1x8
      - series: prewal_state_info{instance="0", directory="/a\"b\\c", reason="off"}
        values: 1x30
    alert_rule_test:
      - eval_time: 15m
        alertname: PrewalSyncedOftenButNotPresized
      - eval_time: 17m
        alertname: PrewalSyncedOftenButNotPresized
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, directory: /a"b\c, kind: plain}
            exp_annotations:
              summary: /a"b\c is synced often, but not pre-sized (paused)
      - eval_time: 23m
        alertname: PrewalSyncedOftenButNotPresized

  - interval: 1m
    input_series:
      - series: prewal_metrics_timestamp_seconds{instance="a", directory="/alive"}
        values: 0+60x30
      - series: prewal_metrics_timestamp_seconds{instance="a", directory="/killed"}
        values: 0+60x10 600x20
      - series: prewal_state_info{instance="a", directory="/killed"}
        values: 1x30
      - series: prewal_metrics_timestamp_seconds{instance="a", directory="/stopped"}
        values: 0+60x10 600x20
      - series: prewal_state_info{instance="a", directory="/stopped", reason="closed"}
        values: 1x30
    alert_rule_test:
      - eval_time: 12m
        alertname: PrewalMetricsStale
      - eval_time: 20m
        alertname: PrewalMetricsStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, directory: /killed}
            exp_annotations:
              summary: "The metrics of /killed are stale: its process has died, or cannot write its metrics_file"
