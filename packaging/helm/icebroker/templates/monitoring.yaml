{{- if .Values.monitoring.enabled }}
{{- $labels := merge (include "icebroker.labels" . | fromYaml) .Values.monitoring.labels }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "icebroker.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels: {{- include "icebroker.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "icebroker.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
{{- $rules := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- range $rules.groups }}
{{- range .rules }}
{{- $_ := set .annotations "runbook_url" (replace "docs/runbook.md" $.Values.monitoring.runbookURL .annotations.runbook_url) }}
{{- end }}
{{- end }}
spec: {{- toYaml $rules | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "icebroker.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (dict "grafana_dashboard" "1") $labels | toJson }}
data:
  icebroker.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
