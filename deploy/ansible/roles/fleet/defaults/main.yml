# Set these in the inventory.
#
# myriad_binary   The studio's binary, on this machine, built with the `etcd` feature.
# myriad_keys     The folder that `myriad keys init` made, on this machine.
# myriad_id       For each host that runs a server: a number below 65536 that no other has.

# A build that runs on this machine, to issue certificates with.
myriad_local_binary: "{{ myriad_binary }}"

# The level, and the files that it refers to, which must be in its folder. Without one the world is generated.
myriad_level: ""
myriad_level_extras: []

# The keys of the configuration's [world] table, and any of [level], [netcode] and [view] as TOML.
myriad_world: {}
myriad_settings: ""

# Further keys for this host's entries, by role: {relay: {site: 2}, player-server: {capacity: 8000}}.
myriad_entries: {}

# Stops every server before any is started. A new game, level, grid or tick needs this.
myriad_stop_first: false
myriad_ready_seconds: 120

# Where other servers, and where players, reach this host. Both are its own IP addresses.
myriad_private_address: "{{ ansible_host }}"
myriad_public_address: "{{ myriad_private_address }}"

# A player server's card, which is then tuned; whether to use XDP on it; and a CPU for each worker,
# which gets a queue and that queue's interrupt.
myriad_interface: ""
myriad_xdp: false
myriad_worker_cpus: []

# The addresses, already on its host, that a load agent's bots send from. Without any the kernel chooses.
myriad_load_sources: []

# The firewall drops all but Myriad's ports, SSH, ICMP and DHCP. Sources are addresses or networks.
myriad_firewall: true
myriad_ssh_port: "{{ ansible_port | default(22) }}"
myriad_ssh_sources: [0.0.0.0/0, "::/0"]
# These reach the join API.
myriad_backend_sources: []
# These reach what the fleet's own hosts do.
myriad_trusted_sources: []
# Lines for the input chain, such as "tcp dport 9100 ip saddr 10.0.0.0/8 accept".
myriad_firewall_rules: []

# Lines for chrony. All hosts should follow the same sources, on their own network if there are any.
myriad_time_sources: [pool 2.debian.pool.ntp.org iburst maxpoll 6]

myriad_etcd_prefix: /myriad
myriad_postgres_version: 15
myriad_postgres_port: 7432
# Further settings for postgresql.conf, such as {shared_buffers: 16GB}. A change restarts it.
myriad_postgres_settings: {}
myriad_scrape_interval: 10s
# Addresses of Alertmanagers, as "host:port".
myriad_alertmanagers: []

# The roles, in the order in which a host's are replaced. To add one, add it here and its group to
# site.yml. Its name is its command, its folder of keys, and with underscores its table.
#
#   group    Its hosts, in the inventory
#   ports    For each key of its entry: the port, its protocol, and who may reach it
#   storage  Whether it uses PostgreSQL
#   writes   What it may write in etcd, after the prefix
#   service  False for a role that is no server. It gets the binary, its keys and /etc/myriad/ROLE.toml
myriad_roles:
  join-server:
    group: join_servers
    ports:
      listen: {port: 7700, protocol: tcp, from: backend}
      admin: {port: 7709, protocol: tcp, from: fleet}
    storage: false
    writes: [/fleet/members/join-server/]
    service: true
  world-server:
    group: world_servers
    ports:
      listen: {port: 7400, protocol: tcp, from: fleet}
      feed: {port: 7401, protocol: udp, from: fleet}
      admin: {port: 7409, protocol: tcp, from: fleet}
    storage: true
    writes: [/fleet/members/world-server/, /fleet/cells, /workloads/]
    service: true
  relay:
    group: relays
    ports:
      listen: {port: 7730, protocol: udp, from: anyone}
      feed: {port: 7731, protocol: udp, from: fleet}
      admin: {port: 7739, protocol: tcp, from: fleet}
    storage: false
    writes: [/fleet/members/relay/]
    service: true
  player-server:
    group: player_servers
    ports:
      login: {port: 7710, protocol: udp, from: anyone}
      listen: {port: 7711, protocol: udp, from: anyone}
      admin: {port: 7719, protocol: tcp, from: fleet}
    storage: true
    writes: [/fleet/members/player-server/]
    service: true
  operator:
    group: operators
    ports: {}
    storage: true
    writes: []
    service: false
  load-agent:
    group: load_agents
    ports:
      listen: {port: 7750, protocol: tcp, from: fleet}
    storage: false
    writes: [/load-agents/]
    service: false

# The rest follows from the above.
myriad_roles_here: "{{ myriad_roles | dict2items | selectattr('value.group', 'in', group_names) | map(attribute='key') | list }}"
myriad_services_here: "{{ myriad_roles | dict2items | selectattr('value.service') | map(attribute='key') | select('in', myriad_roles_here) | list }}"
myriad_level_files: "{{ [myriad_level] + myriad_level_extras if myriad_level else [] }}"
