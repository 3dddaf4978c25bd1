apiVersion: v1
kind: Service
metadata: {{- include "icebroker.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "icebroker.selector" . | nindent 4 }}
  ports:
    - {name: api, port: {{ .Values.service.port }}, targetPort: api, appProtocol: {{ ternary "https" "http" (ne .Values.tlsSecret "") }}}
