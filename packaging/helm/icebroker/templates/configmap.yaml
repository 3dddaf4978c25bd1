{{- $config := .Values.config | default "catalogs: {}" }}
{{- $config = ternary $config (toYaml $config) (kindIs "string" $config) }}
{{- if regexMatch "(?m)^server *:" $config }}
{{- fail "move the server section out of config, into the value server" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "icebroker.metadata" . | nindent 2 }}
data:
  server.yaml: |
    server: {{- include "icebroker.server" . | nindent 6 }}
  icebroker.yaml: {{ toJson $config }}
