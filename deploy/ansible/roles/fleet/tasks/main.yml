- name: Check the inventory
  ansible.builtin.assert:
    that:
      - myriad_binary is file
      - (myriad_keys ~ '/authority') is directory
      - myriad_level_files | reject('file') | list == []
      - groups.etcd | default([]) | length > 0
      - groups.postgres | default([]) | length == 1
      - myriad_services_here == [] or myriad_id | default(-1) | int(-1) in range(65536)
      - myriad_services_here == [] or fleet_ids | select('eq', myriad_id | int) | list | length == 1
      - myriad_private_address is match('[0-9.]+$|.*:')
      - myriad_interface != '' or not myriad_xdp | bool
    fail_msg: See roles/fleet/defaults/main.yml for what each variable needs.
    quiet: true
  vars:
    fleet_ids: "{{ groups.all | map('extract', hostvars) | selectattr('myriad_id', 'defined') | map(attribute='myriad_id') | map('int') | list }}"
