{{/* One role's configuration. Its id and addresses come from each pod's environment. */}}
{{- define "myriad.config" -}}
{{- $keys := printf "/etc/myriad/keys/%s" .name -}}
[cluster]
keys = "/etc/myriad/keys"

[etcd]
endpoints = {{ .values.etcd.endpoints | default nil | required "set etcd.endpoints" | toJson }}
prefix = {{ .values.etcd.prefix | toJson }}
{{- if .values.etcd.caSecret }}
ca_file = "/etc/myriad/etcd-ca/ca.pem"
{{- end }}
{{- if .role.storage }}

[storage]
postgres_file = "/etc/myriad/postgres/url"
{{- if .values.postgres.caSecret }}
ca_file = "/etc/myriad/postgres-ca/ca.pem"
{{- else }}
ca_file = "{{ $keys }}/ca.pem"
certificate_file = "{{ $keys }}/cert.pem"
key_file = "{{ $keys }}/key.pem"
{{- end }}
{{- end }}

{{ .values.settings }}
{{- if .role.ports }}
[[{{ .name | replace "-" "_" }}]]
{{- range $key, $value := .role.entry }}
{{ $key }} = {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "myriad.selector" -}}
app.kubernetes.io/name: myriad
app.kubernetes.io/instance: {{ .release }}
app.kubernetes.io/component: {{ .name }}
{{- end }}
