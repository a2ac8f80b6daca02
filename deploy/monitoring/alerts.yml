# Prometheus rules. Each role is expected under the job `myriad-ROLE`.
groups:
  - name: myriad
    rules:
      - alert: MyriadServerDown
        expr: up{job=~"myriad-.+"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} on {{ $labels.instance }} does not answer."
      - alert: MyriadServerRestarting
        expr: resets(process_cpu_seconds_total{job=~"myriad-.+"}[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} on {{ $labels.instance }} keeps restarting. Read its journal."
      - alert: MyriadCellsUnowned
        expr: max(myriad_fleet_cells_unowned) > 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "Some cells have no world server, so nothing in them can be seen or hit."
      - alert: MyriadNoLeader
        expr: max(myriad_fleet_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No world server leads, so no cell can fail over. Check etcd."
      - alert: MyriadEtcdUnreachable
        expr: myriad_fleet_etcd_connected == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} on {{ $labels.instance }} cannot reach etcd."
      - alert: MyriadCellsChurning
        expr: sum(increase(myriad_fleet_cell_moves_total[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Cells have not stopped moving for half an hour. Add a world server."
      - alert: MyriadStorageFailing
        expr: myriad_storage_up == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} on {{ $labels.instance }} cannot use its database."
      - alert: MyriadSavesBehind
        expr: myriad_player_server_oldest_unsaved_seconds > 30
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "If the player server on {{ $labels.instance }} died now, over 30 s of progress would be lost."
      - alert: MyriadNoPlayerServers
        expr: myriad_join_player_servers == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The join server on {{ $labels.instance }} knows of no player server, so nobody can join there."
      - alert: MyriadSeatsRunningOut
        expr: max(myriad_join_seats_taken / myriad_join_seats) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 90% of the seats are taken. Add a player server."
      - alert: MyriadWorkerSaturated
        expr: rate(myriad_player_server_busy_microseconds_total[2m]) / 1e6 > 0.85
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Worker {{ $labels.worker }} on {{ $labels.instance }} is over 85% busy."
      - alert: MyriadInputsLost
        expr: rate(myriad_player_server_receive_overflows_total[2m]) > 0.01 * rate(myriad_player_server_packets_total[2m])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The player server on {{ $labels.instance }} loses over 1% of its packets unread."
      - alert: MyriadTicksSlow
        expr: rate(myriad_world_server_tick_seconds_sum[2m]) > 0.8
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The world server on {{ $labels.instance }} spends over 80% of its time on ticks."
      - alert: MyriadRelayCutOff
        expr: myriad_relay_sources == 0 and myriad_relay_viewers > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The relay on {{ $labels.instance }} has viewers and no source, so they see nobody."
      - alert: MyriadCertificateExpiring
        expr: min by (certificate) (myriad_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A certificate ({{ $labels.certificate }}) expires within two weeks. See `myriad keys show`."
