{{- define "icebroker.name" -}}
{{ ternary .Release.Name (printf "%s-icebroker" .Release.Name) (contains "icebroker" .Release.Name) }}
{{- end }}

{{- define "icebroker.selector" -}}
app.kubernetes.io/name: icebroker
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "icebroker.labels" -}}
{{ include "icebroker.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- /* An object's metadata, which ends within its labels. */}}
{{- define "icebroker.metadata" -}}
name: {{ include "icebroker.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "icebroker.labels" . | nindent 2 }}
{{- end }}

{{- define "icebroker.serviceAccount" -}}
{{- if .Values.serviceAccount.create }}
{{- .Values.serviceAccount.name | default (include "icebroker.name" .) }}
{{- else }}
{{- required "serviceAccount.name is required unless serviceAccount.create is true" .Values.serviceAccount.name }}
{{- end }}
{{- end }}

{{- /* The server section of the configuration. */}}
{{- define "icebroker.server" -}}
{{- $server := dict "listen" ":8181" "metrics-listen" ":9090" "audit-log" "-" }}
{{- $_ := set $server "shutdown-delay" (printf "%ds" (int .Values.shutdownDelaySeconds)) }}
{{- $_ = set $server "root-secret" "${file:/etc/icebroker/secrets/root-secret}" }}
{{- $_ = set $server "secret-key" "${file:/etc/icebroker/secrets/secret-key}" }}
{{- if .Values.sharedStore }}
{{- $_ = set $server "store" "${file:/etc/icebroker/secrets/store-url}" }}
{{- else if gt (int .Values.replicas) 1 }}
{{- fail "more than one replica needs sharedStore: true" }}
{{- else }}
{{- $_ = set $server "data-dir" "/var/lib/icebroker/data" }}
{{- end }}
{{- if .Values.redis }}
{{- $_ = set $server "redis" "${file:/etc/icebroker/secrets/redis-url}" }}
{{- end }}
{{- if .Values.tlsSecret }}
{{- $_ = set $server "tls" (dict "certificate" "/etc/icebroker/tls/tls.crt" "key" "/etc/icebroker/tls/tls.key") }}
{{- else if .Values.allowPlainHTTP }}
{{- $_ = set $server "allow-plain-http" true }}
{{- else }}
{{- fail "set tlsSecret, or allowPlainHTTP: true if an ingress or a mesh ends TLS" }}
{{- end }}
{{- range $key, $value := dict "store" "sharedStore" "tls" "tlsSecret" "shutdown-delay" "shutdownDelaySeconds" }}
{{- if hasKey $.Values.server $key }}
{{- fail (printf "set %s in place of server.%s" $value $key) }}
{{- end }}
{{- end }}
{{- mergeOverwrite $server .Values.server | toYaml }}
{{- end }}
