{{- $server := include "icebroker.server" . | fromYaml }}
{{- $scheme := ternary "HTTPS" "HTTP" (ne .Values.tlsSecret "") }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "icebroker.metadata" . | nindent 2 }}
spec:
  replicas: {{ ternary 0 .Values.replicas .Values.restore }}
  {{- if .Values.sharedStore }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  {{- else }}
  # Only one process at a time can hold SQLite.
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- include "icebroker.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "icebroker.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (dict "checksum/server" (toJson $server | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "icebroker.pod" . | nindent 6 }}
      # After the delay, requests in flight get two minutes.
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 130 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "icebroker.selector" . | nindent 14 }}
      containers:
        - name: icebroker
          {{- include "icebroker.container" . | nindent 10 }}
          args: [serve, --config, /etc/icebroker/config]
          ports:
            - {name: api, containerPort: {{ splitList ":" $server.listen | last }}}
            - {name: metrics, containerPort: {{ index $server "metrics-listen" | splitList ":" | last }}}
          # A start may have to migrate the store.
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 3
