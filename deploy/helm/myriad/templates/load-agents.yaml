{{- with .Values.loadAgents }}
{{- if .replicas }}
{{- $context := dict "name" "load-agent" "role" dict "values" $.Values "release" $.Release.Name }}
{{- $fullName := printf "%s-load-agent" $.Release.Name }}
{{- $config := include "myriad.config" $context }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $fullName }}
data:
  myriad.toml: |
    {{- $config | nindent 4 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $fullName }}
  labels: {{- include "myriad.selector" $context | nindent 4 }}
spec:
  serviceName: {{ $fullName }}
  replicas: {{ .replicas }}
  podManagementPolicy: Parallel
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
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      nodeSelector: {{ toJson .nodeSelector }}
      tolerations: {{ toJson .tolerations }}
      securityContext:
        runAsUser: 65532
        runAsNonRoot: true
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: load-agent
          image: {{ required "set image" $.Values.image | quote }}
          args:
            - load-agent
            - --config
            - /etc/myriad/config/myriad.toml
            - --listen={{ printf (ternary "[%s]:%v" "%s:%v" $.Values.ipv6) "$(NODE_ADDRESS)" .port }}
            - --log-format=json
          env:
            - name: NODE_ADDRESS
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
          ports:
            - {name: listen, containerPort: {{ .port }}, hostPort: {{ .port }}, protocol: TCP}
          readinessProbe:
            tcpSocket: {port: listen}
          resources: {{ toJson .resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/myriad/config, readOnly: true}
            - {name: keys, mountPath: /etc/myriad/keys/load-agent, readOnly: true}
            {{- if $.Values.etcd.caSecret }}
            - {name: etcd-ca, mountPath: /etc/myriad/etcd-ca, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $fullName }}}}
        - {name: keys, secret: {secretName: {{ $.Values.keysSecretPrefix }}-load-agent, defaultMode: 0440}}
        {{- with $.Values.etcd.caSecret }}
        - {name: etcd-ca, secret: {secretName: {{ . }}, defaultMode: 0440}}
        {{- end }}
{{- end }}
{{- end }}
