# The role `servers` has staged the release and the keys. An agent holds no players, so it restarts at once.
- name: Write the load agent's unit
  place_files:
    files:
      - path: /etc/systemd/system/myriad-load-agent.service
        content: "{{ lookup('template', 'load-agent.service.j2') }}"
  register: load_agent_unit

- name: Start the load agent
  ansible.builtin.systemd:
    name: myriad-load-agent
    state: "{{ 'restarted' if load_agent_unit.changed else 'started' }}"
    enabled: true
    daemon_reload: "{{ load_agent_unit.changed }}"
