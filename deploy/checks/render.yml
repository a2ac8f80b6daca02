- name: Write the configurations of an inventory's hosts here
  hosts: all
  roles: [fleet]
  tasks:
    - name: Write each role's configuration
      ansible.builtin.template:
        src: roles/servers/templates/myriad.toml.j2
        dest: "{{ playbook_dir }}/rendered/{{ inventory_hostname }}-{{ role }}.toml"
        mode: "0644"
      loop: "{{ myriad_roles_here }}"
      loop_control:
        loop_var: role
