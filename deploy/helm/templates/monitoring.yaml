{{- $labels := merge (include "callgate.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.prometheus }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "callgate.name" . }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels: {{- include "callgate.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      {{- if .Values.tlsSecret }}
      scheme: https
      # Pods are scraped by address, which their certificate does not name.
      tlsConfig: {insecureSkipVerify: true}
      {{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "callgate.name" . }}
  labels: {{ toJson $labels }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.grafana }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "callgate.name" . }}-dashboard
  labels: {{ merge (dict "grafana_dashboard" "1") $labels | toJson }}
data:
  callgate.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
