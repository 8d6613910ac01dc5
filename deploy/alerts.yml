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
