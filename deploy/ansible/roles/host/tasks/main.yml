- name: Install packages, without starting their stock services
  ansible.builtin.apt:
    name: >-
      {{ ['chrony', 'curl', 'ethtool', 'nftables']
         + (['etcd-server', 'etcd-client'] if 'etcd' in group_names else [])
         + (['postgresql-' ~ myriad_postgres_version] if 'postgres' in group_names else [])
         + (['prometheus'] if 'prometheus' in group_names else []) }}
    install_recommends: false
    cache_valid_time: 86400
    policy_rc_d: 101

- name: Write the kernel's limits, the clock's settings and the firewall
  place_files:
    files:
      - path: /etc/sysctl.d/60-myriad.conf
        content: "{{ lookup('template', 'sysctl.conf.j2') }}"
      - path: /etc/chrony/chrony.conf
        content: "{{ lookup('template', 'chrony.conf.j2') }}"
      - path: /etc/myriad/firewall.nft
        content: "{{ lookup('template', 'firewall.nft.j2') }}"
        validate: nft --check --file %s
      - path: /etc/systemd/system/myriad-firewall.service
        content: "{{ lookup('template', 'myriad-firewall.service.j2') }}"
  register: host_files

- name: Put them in force before anything listens
  ansible.builtin.systemd:
    name: "{{ item.unit }}"
    state: restarted
    enabled: "{{ item.enabled | default(omit) }}"
    daemon_reload: "{{ item.file == 'firewall' }}"
  loop:
    - {file: firewall, unit: myriad-firewall, enabled: true}
    - {file: sysctl, unit: systemd-sysctl}
    - {file: chrony, unit: chrony, enabled: true}
  when: item.file in host_files.placed | join
