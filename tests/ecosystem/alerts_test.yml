rule_files:
  - ../../deploy/alerts.yml
tests:
  - interval: 1m
    input_series:
      - series: prewal_syncs_total{instance="a", directory="/busy", kind="plain"}
        values: 0+6000x30
      - series: prewal_state_info{instance="a", directory="/busy", reason="no_lease"}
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
          - exp_labels: {severity: warning, instance: a, directory: /busy, kind: plain, reason: no_lease}
            exp_annotations:
              summary: /busy is synced often, but not pre-sized (no_lease)
