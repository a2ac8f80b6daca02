{{- range $name, $role := .Values.roles }}
{{- $context := dict "name" $name "role" $role "values" $.Values "release" $.Release.Name }}
{{- $fullName := printf "%s-%s" $.Release.Name $name }}
{{- $config := include "myriad.config" $context }}
{{- $variable := printf "MYRIAD_%s__0__" ($name | replace "-" "_" | upper) }}
{{- $address := ternary "[%s]:%v" "%s:%v" $.Values.ipv6 }}
{{- $xdp := eq (dig "entry" "io" "" $role) "xdp" }}
{{- $secrets := dict (printf "keys/%s" $name) (printf "%s-%s" $.Values.keysSecretPrefix $name) "etcd-ca" $.Values.etcd.caSecret }}
{{- if $role.storage }}
{{- $_ := set $secrets "postgres" (required "set postgres.urlSecret" $.Values.postgres.urlSecret) }}
{{- $_ := set $secrets "postgres-ca" $.Values.postgres.caSecret }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $fullName }}
data:
  myriad.toml: |
    {{- $config | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $fullName }}
  labels: {{- include "myriad.selector" $context | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "myriad.selector" $context | nindent 4 }}
  ports:
    {{- range $key, $port := $role.ports }}
    - {name: {{ $key }}, port: {{ $port.port }}, protocol: {{ $port.protocol }}}
    {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $fullName }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "myriad.selector" $context | nindent 6 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $fullName }}
  labels: {{- include "myriad.selector" $context | nindent 4 }}
spec:
  serviceName: {{ $fullName }}
  replicas: {{ $role.replicas }}
  # Pods start together, but are still replaced one at a time.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: {{- include "myriad.selector" $context | nindent 6 }}
  template:
    metadata:
      labels: {{- include "myriad.selector" $context | nindent 8 }}
      annotations:
        checksum/config: {{ sha256sum $config }}
    spec:
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      # A Service named myriad-... would add variables that read as overrides.
      enableServiceLinks: false
      # SIGTERM drains a server, which takes up to 30 s.
      terminationGracePeriodSeconds: 45
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      nodeSelector: {{ $role.nodeSelector | default dict | toJson }}
      tolerations: {{ $role.tolerations | default list | toJson }}
      securityContext:
        # Kubernetes gives added capabilities only to root.
        runAsUser: {{ ternary 0 65532 $xdp }}
        runAsNonRoot: {{ not $xdp }}
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ $name }}
          image: {{ required "set image" $.Values.image | quote }}
          {{- if $role.publicAddressFile }}
          command:
            - sh
            - -ec
            - |
              read -r address </etc/myriad/public-address || [ -n "$address" ]
              {{- range $key, $port := $role.ports }}
              {{- if $port.public }}
              export {{ $variable }}{{ upper $key }}="{{ printf $address "$address" $port.port }}"
              {{- end }}
              {{- end }}
              exec myriad "$@"
            - myriad
          {{- end }}
          args: [{{ $name }}, --config, /etc/myriad/config/myriad.toml, --log-format, json]
          env:
            - name: NODE_ADDRESS
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
            - name: {{ $variable }}ID
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
            {{- range $key, $port := $role.ports }}
            - name: {{ $variable }}{{ upper $key }}
              value: {{ printf $address "$(NODE_ADDRESS)" $port.port | quote }}
            {{- end }}
          ports:
            {{- range $key, $port := $role.ports }}
            - {name: {{ $key }}, containerPort: {{ $port.port }}, hostPort: {{ $port.port }}, protocol: {{ $port.protocol }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: admin, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: admin, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin, scheme: HTTPS}
            periodSeconds: 2
          resources: {{ $role.resources | default dict | toJson }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              {{- if $xdp }}
              add: [BPF, PERFMON, NET_ADMIN, NET_RAW, IPC_LOCK]
              {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/myriad/config, readOnly: true}
            {{- range $folder, $secret := $secrets }}
            {{- if $secret }}
            - {name: {{ dir $folder | eq "keys" | ternary "keys" $folder }}, mountPath: /etc/myriad/{{ $folder }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- if $role.publicAddressFile }}
            - {name: public-address, mountPath: /etc/myriad/public-address, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $fullName }}}}
        {{- range $folder, $secret := $secrets }}
        {{- if $secret }}
        - {name: {{ dir $folder | eq "keys" | ternary "keys" $folder }}, secret: {secretName: {{ $secret }}, defaultMode: 0440}}
        {{- end }}
        {{- end }}
        {{- with $role.publicAddressFile }}
        - {name: public-address, hostPath: {path: {{ quote . }}, type: File}}
        {{- end }}
{{- end }}
