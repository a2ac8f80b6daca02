# Installs a fleet, and later brings it up to date: the same run does both.
- name: Prepare every host, and start the servers that are new
  hosts: &fleet etcd:postgres:prometheus:operators:join_servers:world_servers:relays:player_servers:load_agents
  become: true
  any_errors_fatal: true
  roles:
    - role: fleet
      tags: always
    - role: host
      tags: host
    - role: etcd
      when: "'etcd' in group_names"
      tags: etcd
    - role: postgres
      when: "'postgres' in group_names"
      tags: postgres
    - role: servers
      when: myriad_roles_here | length > 0
      tags: servers
    - role: load_agent
      when: "'load_agents' in group_names"
      tags: servers
    - role: prometheus
      when: "'prometheus' in group_names"
      tags: prometheus

- name: Replace the servers that are out of date, one at a time
  hosts: *fleet
  become: true
  serial: 1
  any_errors_fatal: true
  tags: servers
  roles:
    - role: fleet
  tasks:
    - name: Roll this host
      ansible.builtin.import_role:
        name: servers
        tasks_from: roll
