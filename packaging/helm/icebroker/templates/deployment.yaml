{{- $server := include "icebroker.server" . | fromYaml }}
{{- $scheme := ternary "HTTPS" "HTTP" (ne .Values.tlsSecret "") }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "icebroker.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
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
      serviceAccountName: {{ include "icebroker.serviceAccount" . | quote }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      enableServiceLinks: false
      # After the delay, requests in flight get two minutes.
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 130 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "icebroker.selector" . | nindent 14 }}
      containers:
        - name: icebroker
          image: {{ .Values.image | quote }}
          args: [serve, --config, /etc/icebroker/config]
          env: {{ toJson .Values.env }}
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
          resources: {{ toJson .Values.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          # No subPath, with which a changed file would never reach the pod.
          volumeMounts:
            - {name: config, mountPath: /etc/icebroker/config, readOnly: true}
            - {name: secrets, mountPath: /etc/icebroker/secrets, readOnly: true}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /etc/icebroker/tls, readOnly: true}
            {{- end }}
            {{- if not .Values.sharedStore }}
            - {name: data, mountPath: /var/lib/icebroker}
            {{- end }}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ include "icebroker.name" . }}}}
        - {name: secrets, secret: {secretName: {{ .Values.existingSecret | quote }}}}
        {{- with .Values.tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- if not .Values.sharedStore }}
        - {name: data, persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default (include "icebroker.name" .) | quote }}}}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
