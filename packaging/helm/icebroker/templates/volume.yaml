{{- if not (or .Values.sharedStore .Values.persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "icebroker.metadata" . | nindent 2 }}
  # It holds the native tables' pointers, so it outlasts the release.
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.persistence.size | quote }}}
{{- end }}
