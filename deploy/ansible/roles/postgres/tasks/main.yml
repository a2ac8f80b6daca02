- name: Install PostgreSQL's keys
  ansible.builtin.import_role:
    name: fleet
    tasks_from: issued_keys
  vars:
    fleet_service: postgres

- name: Make a PostgreSQL cluster for Myriad alone
  ansible.builtin.command:
    cmd: pg_createcluster --locale C.UTF-8 --port {{ myriad_postgres_port }} {{ myriad_postgres_version }} myriad -- --data-checksums
    creates: /etc/postgresql/{{ myriad_postgres_version }}/myriad

- name: Configure PostgreSQL
  place_files:
    files:
      - path: /etc/postgresql/{{ myriad_postgres_version }}/myriad/conf.d/myriad.conf
        content: "{{ lookup('template', 'myriad.conf.j2') }}"
        group: postgres
      - path: /etc/postgresql/{{ myriad_postgres_version }}/myriad/pg_hba.conf
        content: "{{ lookup('template', 'pg_hba.conf.j2') }}"
      - path: /etc/postgresql/{{ myriad_postgres_version }}/myriad/pg_ident.conf
        content: "{{ lookup('template', 'pg_ident.conf.j2') }}"
      - path: /etc/systemd/system/postgresql@{{ myriad_postgres_version }}-myriad.service
        content: "{{ lookup('template', 'postgresql.service.j2') }}"
  register: postgres_files

- name: Start PostgreSQL, or have it take up what has changed
  ansible.builtin.systemd:
    name: postgresql@{{ myriad_postgres_version }}-myriad
    state: "{{ 'restarted' if postgres_files.changed else 'reloaded' if fleet_keys.changed else 'started' }}"
    enabled: true
    daemon_reload: "{{ postgres_files.changed }}"

- name: Make the database and its owner
  ansible.builtin.command:
    cmd: runuser -u postgres -- psql --no-psqlrc --port {{ myriad_postgres_port }} --set ON_ERROR_STOP=1
    chdir: /
    stdin: |
      SELECT 'CREATE ROLE myriad LOGIN' WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = 'myriad') \gexec
      SELECT 'CREATE DATABASE myriad OWNER myriad' WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = 'myriad') \gexec
  register: postgres_database
  changed_when: "'CREATE' in postgres_database.stdout"
