# Each series has a point a minute. It is healthy, or just short of its alert, before it goes wrong.
rule_files: [alerts.yml]
evaluation_interval: 15s
tests:
  - name: every alert stays quiet, and then fires
    interval: 1m
    input_series:
      - {series: 'up{job="myriad-relay"}', values: 1x40 0x40}
      - {series: 'up{job="another-program"}', values: 0x80}
      - {series: 'process_cpu_seconds_total{job="myriad-relay"}', values: 1+1x32 1 2 1+1x35 1 2 1 2 1 2 3 4 5 6}
      - {series: 'myriad_fleet_cells_unowned', values: 0x40 2x40}
      - {series: 'myriad_fleet_leader{instance="a"}', values: 1x40 0x40}
      - {series: 'myriad_fleet_leader{instance="b"}', values: 0x80}
      - {series: 'myriad_fleet_etcd_connected', values: 1x40 0x40}
      - {series: 'myriad_fleet_cell_moves_total', values: 0x20 0+5x60}
      - {series: 'myriad_storage_up', values: 1x40 0x40}
      - {series: 'myriad_player_server_oldest_unsaved_seconds', values: 10x40 60+60x40}
      - {series: 'myriad_join_player_servers', values: 3x40 0x40}
      - {series: 'myriad_join_seats', values: 1000x80}
      - {series: 'myriad_join_seats_taken', values: 890x40 910x40}
      - {series: 'myriad_player_server_busy_microseconds_total', values: 0+48e6x40 1974e6+54e6x40}
      - {series: 'myriad_player_server_packets_total', values: 0+60000x80}
      - {series: 'myriad_player_server_receive_overflows_total', values: 0+500x40 20700+700x40}
      - {series: 'myriad_world_server_tick_seconds_sum', values: 0+45x40 1851+51x40}
      - {series: 'myriad_relay_sources', values: 0x80}
      - {series: 'myriad_relay_viewers', values: 0x40 7x40}
      # Two weeks and an hour after the start.
      - {series: 'myriad_certificate_expiry_timestamp_seconds{certificate="own"}', values: 1213200x80}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 40m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="MyriadServerDown"}', value: 1}
          - {labels: '{alertname="MyriadServerRestarting"}', value: 1}
          - {labels: '{alertname="MyriadCellsUnowned"}', value: 1}
          - {labels: '{alertname="MyriadNoLeader"}', value: 1}
          - {labels: '{alertname="MyriadEtcdUnreachable"}', value: 1}
          - {labels: '{alertname="MyriadCellsChurning"}', value: 1}
          - {labels: '{alertname="MyriadStorageFailing"}', value: 1}
          - {labels: '{alertname="MyriadSavesBehind"}', value: 1}
          - {labels: '{alertname="MyriadNoPlayerServers"}', value: 1}
          - {labels: '{alertname="MyriadSeatsRunningOut"}', value: 1}
          - {labels: '{alertname="MyriadWorkerSaturated"}', value: 1}
          - {labels: '{alertname="MyriadInputsLost"}', value: 1}
          - {labels: '{alertname="MyriadTicksSlow"}', value: 1}
          - {labels: '{alertname="MyriadRelayCutOff"}', value: 1}
          - {labels: '{alertname="MyriadCertificateExpiring"}', value: 1}

  - name: a restart is not reported, but an outage is, with its host
    interval: 10s
    input_series:
      - {series: 'up{job="myriad-relay", instance="relay-1"}', values: 1 0x4 1x6 0x10}
    alert_rule_test:
      - {alertname: MyriadServerDown, eval_time: 55s, exp_alerts: []}
      - alertname: MyriadServerDown
        eval_time: 210s
        exp_alerts:
          - exp_labels: {job: myriad-relay, instance: relay-1, severity: critical}
            exp_annotations: {summary: myriad-relay on relay-1 does not answer.}
