# A host may be in any number of groups. roles/fleet/defaults/main.yml describes every variable.
all:
  vars:
    myriad_binary: "{{ inventory_dir }}/target/release/myriad"
    myriad_keys: "{{ inventory_dir }}/keys"
    # myriad_level: "{{ inventory_dir }}/levels/island.glb"
    myriad_world:
      cells: 2x2
    myriad_backend_sources: [10.0.9.0/24]
  hosts:
    core-1: {ansible_host: 10.0.0.1, myriad_id: 1}
    core-2: {ansible_host: 10.0.0.2, myriad_id: 2}
    core-3: {ansible_host: 10.0.0.3, myriad_id: 3}
    world-1: {ansible_host: 10.0.1.1, myriad_id: 11}
    world-2: {ansible_host: 10.0.1.2, myriad_id: 12}
    player-1: {ansible_host: 10.0.2.1, myriad_id: 21, myriad_public_address: 203.0.113.21}
    player-2: {ansible_host: 10.0.2.2, myriad_id: 22, myriad_public_address: 203.0.113.22}
    relay-1: {ansible_host: 10.0.3.1, myriad_id: 31, myriad_public_address: 203.0.113.31}
    relay-2: {ansible_host: 10.0.3.2, myriad_id: 32, myriad_public_address: 203.0.113.32}
    load-1: {ansible_host: 10.0.4.1, myriad_load_sources: [10.0.4.1, 10.0.4.101]}
  children:
    etcd:
      hosts: {core-1: {}, core-2: {}, core-3: {}}
    postgres:
      hosts: {core-1: {}}
    prometheus:
      hosts: {core-2: {}}
    operators:
      hosts: {core-2: {}}
    join_servers:
      hosts: {core-2: {}, core-3: {}}
    world_servers:
      hosts: {world-1: {}, world-2: {}}
    relays:
      hosts: {relay-1: {}, relay-2: {}}
    load_agents:
      hosts: {load-1: {}}
    player_servers:
      hosts: {player-1: {}, player-2: {}}
      vars:
        myriad_interface: eth1
        myriad_xdp: true
        myriad_worker_cpus: [2, 3, 4, 5, 6, 7]
