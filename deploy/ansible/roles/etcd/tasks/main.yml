- name: Install etcd's keys
  ansible.builtin.import_role:
    name: fleet
    tasks_from: issued_keys
  vars:
    fleet_service: etcd

- name: Write etcd's unit
  place_files:
    files:
      - path: /etc/systemd/system/etcd.service
        content: "{{ lookup('template', 'etcd.service.j2') }}"
  register: etcd_unit

# A member is not ready until most have started, so none may wait for that.
- name: Start etcd
  ansible.builtin.systemd:
    name: etcd
    state: started
    enabled: true
    daemon_reload: "{{ etcd_unit.changed }}"
    no_block: true
  register: etcd_start

- name: Restart etcd, one member at a time
  ansible.builtin.systemd:
    name: etcd
    state: restarted
  throttle: 1
  when: (etcd_unit.changed or fleet_keys.changed) and etcd_start.status.ActiveState == 'active'

- name: Let each role write only its own keys
  ansible.builtin.command:
    cmd: sh -s
    stdin: "{{ lookup('template', 'access.sh.j2') }}"
  when: inventory_hostname == groups.etcd | intersect(ansible_play_hosts) | sort | first
  register: etcd_access
  changed_when: "'granted' in etcd_access.stdout"
