{{- if .Values.restore }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "icebroker.name" . }}-restore
  namespace: {{ .Release.Namespace | quote }}
  # Not the servers' name, by which the Service would select it.
  labels: {{ merge (dict "app.kubernetes.io/name" "icebroker-restore") (include "icebroker.labels" . | fromYaml) .Values.podLabels | toJson }}
  annotations: {{ toJson .Values.podAnnotations }}
spec:
  {{- include "icebroker.pod" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: icebroker
      {{- include "icebroker.container" . | nindent 6 }}
      args: [restore, --config, /etc/icebroker/config, "-"]
      stdin: true
      stdinOnce: true
{{- end }}
