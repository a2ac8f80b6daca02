# The two containers of ./fleet. Between them they have every role, and both packet paths.
all:
  vars:
    ansible_ssh_executable: "{{ inventory_dir }}/enter"
    ansible_ssh_transfer_method: piped
    ansible_user: root
    myriad_binary: "{{ lookup('env', 'BINARY') }}"
    myriad_keys: "{{ lookup('env', 'WORK') }}/keys"
    myriad_level: "{{ inventory_dir }}/floor.obj"
    myriad_world: {cells: 2x2, tick_hz: 30}
    myriad_settings: |
      [netcode]
      timeout_ms = 20000
    myriad_trusted_sources: [10.77.0.100]
    myriad_time_sources: [server 10.77.0.100]
    myriad_scrape_interval: 1s
    myriad_ready_seconds: 30
    myriad_interface: host0
  hosts:
    alpha: {ansible_host: 10.77.0.1, myriad_id: 1}
    beta: {ansible_host: 10.77.0.2, myriad_id: 2, myriad_xdp: true, myriad_worker_cpus: [0]}
  children:
    etcd:
      hosts: {alpha: {}, beta: {}}
    postgres:
      hosts: {alpha: {}}
    prometheus:
      hosts: {beta: {}}
    operators:
      hosts: {beta: {}}
    join_servers:
      hosts: {alpha: {}}
    load_agents:
      hosts: {alpha: {myriad_load_sources: [10.77.0.1]}}
    relays:
      hosts: {alpha: {}}
    world_servers:
      hosts: {alpha: {}, beta: {}}
    player_servers:
      hosts: {alpha: {}, beta: {}}
