# The server stops before its unit changes, so a run that is interrupted is mended by the next.
- name: See whether the unit is out of date for {{ role }}
  place_files:
    files:
      - path: /etc/systemd/system/myriad-{{ role }}.service
        content: "{{ lookup('template', 'myriad.service.j2') }}"
  check_mode: true
  register: servers_unit

- name: Drain {{ role }}, or see that it is running # noqa name[template]
  ansible.builtin.systemd:
    name: myriad-{{ role }}
    state: "{{ 'stopped' if servers_unit.changed else 'started' }}"

- name: Start the new {{ role }}
  ansible.builtin.import_tasks: start.yml
  when: servers_unit.changed

- name: Wait for the readiness of {{ role }} # noqa command-instead-of-module
  ansible.builtin.command:
    cmd: >-
      curl --silent --show-error --fail --noproxy '*' --max-time 5
      --retry 1000 --retry-all-errors --retry-delay 1 --retry-max-time {{ myriad_ready_seconds }}
      --cacert /etc/myriad/keys/{{ role }}/ca.pem
      --resolve '{{ role }}.myriad.internal:{{ servers_admin }}:{{ myriad_private_address }}'
      https://{{ role }}.myriad.internal:{{ servers_admin }}/readyz
  vars:
    servers_admin: "{{ myriad_roles[role].ports.admin.port }}"
  changed_when: false
