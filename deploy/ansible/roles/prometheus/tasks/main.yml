- name: Copy the monitor's keys
  place_files:
    files: "{{ lookup('template', 'keys.j2', convert_data=false) | from_json }}"
  vars:
    key_folders: [[monitor, monitor, prometheus]]
  no_log: true

- name: Configure Prometheus
  place_files:
    files:
      - path: /etc/prometheus/myriad-alerts.yml
        content: "{{ lookup('file', playbook_dir ~ '/../monitoring/alerts.yml', rstrip=false) }}"
      - path: /etc/prometheus/prometheus.yml
        content: "{{ lookup('template', 'prometheus.yml.j2') }}"
        validate: promtool check config --syntax-only %s
      # It asks for no credentials, so it stays on loopback.
      - path: /etc/default/prometheus
        content: |
          ARGS="--web.listen-address=127.0.0.1:9090"
  register: prometheus_files

- name: Start Prometheus
  ansible.builtin.systemd:
    name: prometheus
    state: "{{ 'restarted' if prometheus_files.changed else 'started' }}"
    enabled: true
