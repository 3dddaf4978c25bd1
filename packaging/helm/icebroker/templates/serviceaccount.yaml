{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "icebroker.serviceAccount" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "icebroker.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- end }}
