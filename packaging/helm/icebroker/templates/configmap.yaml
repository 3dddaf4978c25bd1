{{- $config := .Values.config | default "catalogs: {}" }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "icebroker.metadata" . | nindent 2 }}
data:
  server.yaml: |
    server: {{- include "icebroker.server" . | nindent 6 }}
  icebroker.yaml: {{ ternary $config (toYaml $config) (kindIs "string" $config) | toJson }}
