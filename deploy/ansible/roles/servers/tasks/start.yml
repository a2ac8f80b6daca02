- name: Write the unit of {{ role }}
  place_files:
    files:
      - path: /etc/systemd/system/myriad-{{ role }}.service
        content: "{{ lookup('template', 'myriad.service.j2') }}"

- name: Start {{ role }}
  ansible.builtin.systemd:
    name: myriad-{{ role }}
    state: started
    enabled: true
    daemon_reload: true
