apiVersion: v1
kind: Service
metadata:
  name: {{ include "callgate.name" . }}
  labels: {{- include "callgate.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  sessionAffinity: {{ ternary "ClientIP" "None" .Values.stickyClients }}
  selector: {{- include "callgate.labels" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
