# Puts a release beside the one that is running, and restarts nothing. roll.yml switches to it.
- name: Make a user for each role
  ansible.builtin.command:
    cmd: systemd-sysusers -
    stdin: "{{ myriad_roles_here | map('regex_replace', '^', 'u myriad-') | join('\n') }}"
  register: servers_users
  changed_when: "'Creating' in servers_users.stderr"

# Servers notice new keys by themselves.
- name: Copy each role's keys, for that role alone
  place_files:
    files: "{{ lookup('template', 'keys.j2', convert_data=false) | from_json }}"
  vars:
    key_folders: "{{ myriad_roles_here | zip(myriad_roles_here, myriad_roles_here | map('regex_replace', '^', 'myriad-')) | list }}"
  no_log: true

- name: Hash the binary and the level
  ansible.builtin.stat:
    path: "{{ item }}"
    follow: true
    get_mime: false
    get_attributes: false
  loop: "{{ [myriad_binary] + myriad_level_files }}"
  delegate_to: localhost
  become: false
  run_once: true # noqa run-once[task]
  register: servers_sources

- name: Render the release's text files
  ansible.builtin.set_fact:
    servers_files: "{{ lookup('template', 'release.j2', convert_data=false) | from_json }}"

- name: Name the release after all that is in it
  ansible.builtin.set_fact:
    servers_release: /opt/myriad/{{ ([servers_sources.results | map(attribute='stat.checksum') | list, servers_files] | to_json | hash('sha256'))[:16] }}

- name: Stage the text files
  place_files:
    folder: "{{ servers_release }}"
    files: "{{ servers_files }}"

- name: Stage the binary
  ansible.builtin.copy:
    src: "{{ myriad_binary }}"
    dest: "{{ servers_release }}/myriad"
    mode: "0755"

- name: Stage the level
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: "{{ servers_release }}/level/"
    mode: "0644"
    directory_mode: "0755"
  loop: "{{ myriad_level_files }}"

- name: Check each configuration, as the user that will read it
  ansible.builtin.shell:
    cmd: |
      for role in {{ myriad_roles_here | join(' ') }}; do
        runuser -u myriad-$role -- ./myriad config check $role.toml >/dev/null || exit
      done
    chdir: "{{ servers_release }}"
  changed_when: false

- name: List the units that are installed
  ansible.builtin.find:
    paths: /etc/systemd/system
    patterns: myriad-*.service
  check_mode: false
  register: servers_units

- name: Stop every server first
  ansible.builtin.systemd:
    name: "{{ item }}"
    state: stopped
  loop: "{{ servers_units.files | map(attribute='path') | map('basename') | reject('eq', 'myriad-firewall.service') | list }}"
  when: myriad_stop_first | bool

- name: Start the servers that are new or were stopped first
  ansible.builtin.include_tasks: start.yml
  loop: "{{ myriad_services_here }}"
  loop_control:
    loop_var: role
  when: myriad_stop_first | bool or '/etc/systemd/system/myriad-' ~ role ~ '.service' not in servers_units.files | map(attribute='path')
