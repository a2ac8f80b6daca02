# Gives this host's `fleet_service` (etcd or postgres, which is also its user) a certificate for its address.
- name: Name the certificate of {{ fleet_service }}
  ansible.builtin.set_fact:
    # In a delegated task, `ansible_host` would be the delegate's.
    fleet_address: "{{ myriad_private_address }}"
    fleet_folder: "{{ fleet_service }}-{{ myriad_private_address | regex_replace('[.:]', '-') }}"

- name: Issue a certificate for {{ fleet_service }}
  ansible.builtin.command:
    argv:
      - "{{ myriad_local_binary }}"
      - keys
      - issue
      - "{{ myriad_keys }}"
      - "{{ fleet_service }}"
      - --name={{ fleet_folder }}
      - --host={{ fleet_address }}
    creates: "{{ myriad_keys }}/{{ fleet_folder }}"
  delegate_to: localhost
  become: false
  throttle: 1

- name: Copy the keys of {{ fleet_service }}
  place_files:
    files: "{{ lookup('template', 'keys.j2', convert_data=false) | from_json }}"
  vars:
    key_folders: [["{{ fleet_folder }}", "{{ fleet_service }}", "{{ fleet_service }}"]]
  no_log: true
  register: fleet_keys
