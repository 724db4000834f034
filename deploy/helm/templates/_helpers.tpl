{{/* The alert rules find the scrape job by the word "callgate" in this name. */}}
{{- define "callgate.name" -}}
{{- $release := .Release.Name | trunc 40 | trimSuffix "-" -}}
{{- contains "callgate" $release | ternary $release (printf "%s-callgate" $release) -}}
{{- end -}}

{{- define "callgate.labels" -}}
app.kubernetes.io/name: callgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}
