{{- /* What the servers' pods and the one that restores have in common. */}}
{{- define "icebroker.pod" -}}
serviceAccountName: {{ include "icebroker.serviceAccount" . | quote }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
enableServiceLinks: false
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
volumes:
  - {name: config, configMap: {name: {{ include "icebroker.name" . }}}}
  - {name: secrets, secret: {secretName: {{ .Values.existingSecret | quote }}}}
  {{- with .Values.tlsSecret }}
  - {name: tls, secret: {secretName: {{ quote . }}}}
  {{- end }}
  {{- if not .Values.sharedStore }}
  - {name: data, persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default (include "icebroker.name" .) | quote }}}}
  {{- end }}
  {{- if .Values.restore }}
  - {name: spool, emptyDir: {}}
  {{- end }}
  {{- range .Values.volumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "icebroker.container" -}}
image: {{ .Values.image | quote }}
env: {{ toJson .Values.env }}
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
  {{- if .Values.restore }}
  - {name: spool, mountPath: /tmp}
  {{- end }}
  {{- range .Values.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
