- name: Replace each server that is out of date
  ansible.builtin.include_tasks: replace.yml
  loop: "{{ myriad_services_here }}"
  loop_control:
    loop_var: role

- name: Point an operator's command and configuration at the release
  ansible.builtin.file:
    src: "{{ servers_release }}/{{ item | basename }}"
    dest: "{{ item }}"
    state: link
    follow: false
  loop: "{{ ['/usr/local/bin/myriad'] + servers_tools | map('regex_replace', '.+', '/etc/myriad/\\g<0>.toml') | list if servers_tools else [] }}"
  vars:
    servers_tools: "{{ myriad_roles_here | difference(myriad_services_here) }}"

- name: Find older releases, and what is left of roles that this host no longer has
  ansible.builtin.find:
    paths: [/opt/myriad, /etc/myriad/keys, /etc/systemd/system]
    file_type: any
    use_regex: true
    patterns:
      - "[0-9a-f]{16}$"
      - (myriad-)?({{ myriad_roles | difference(myriad_roles_here) | join('|') }})([.]service)?$
    excludes: "{{ servers_release | default('none') | basename }}$"
  register: servers_leftovers

- name: Drain the servers of those roles
  ansible.builtin.systemd:
    name: "{{ item | basename }}"
    state: stopped
    enabled: false
  loop: "{{ servers_leftovers.files | map(attribute='path') | select('match', '/etc/systemd/system/myriad-') | list }}"

- name: Remove them
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: "{{ servers_leftovers.files | map(attribute='path') | select('search', 'myriad') | list }}"
