{{- if and .Values.store (gt (int .Values.replicas) 1) (not .Values.storeUrl.secret) }}
{{- fail "Each replica would have its own stored responses. Set storeUrl.secret to a Secret with the URL of a PostgreSQL database, or set store=false." }}
{{- end }}
{{- $env := .Values.env | default list }}
{{- if and .Values.store .Values.storeUrl.secret }}
{{- $entry := dict "name" .Values.storeUrl.secret "key" .Values.storeUrl.key }}
{{- $env = append $env (dict "name" "CALLGATE_STORE_URL" "valueFrom" (dict "secretKeyRef" $entry)) }}
{{- end }}
{{- $scheme := ternary "HTTPS" "HTTP" (ne .Values.tlsSecret "") }}
{{- range .Values.args }}
{{- if regexMatch "^--(port|uds)(=|$)" (toString .) }}
{{- fail "The probes and the Service have to know the port. Set port, and leave --port and --uds out of args." }}
{{- end }}
{{- if regexMatch "^--ssl[-_]certfile" (toString .) }}
{{- $scheme = "HTTPS" }}
{{- end }}
{{- end }}
{{- $resources := deepCopy .Values.resources }}
{{- if not .Values.upstream }}
{{- $resources = merge $resources (dict "limits" (dict "nvidia.com/gpu" .Values.gpus)) }}
{{- end -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "callgate.name" . }}
  labels: {{- include "callgate.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "callgate.name" . }}
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "callgate.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "callgate.labels" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # A Service called vllm would otherwise set VLLM_PORT, which vLLM reads.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.shutdownSeconds 20 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: callgate
          image: {{ quote .Values.image }}
          args:
            - {{ quote .Values.model }}
            - --port={{ .Values.port }}
            - --shutdown-timeout={{ .Values.shutdownSeconds }}
            {{- if .Values.upstream }}
            - {{ printf "--upstream=%s" .Values.upstream | quote }}
            - --workers={{ .Values.workers }}
            {{- else }}
            - --tensor-parallel-size={{ .Values.gpus }}
            {{- end }}
            {{- if .Values.tlsSecret }}
            - --ssl-certfile=/tls/tls.crt
            - --ssl-keyfile=/tls/tls.key
            - --enable-ssl-refresh
            {{- end }}
            {{- if .Values.noAuth }}
            - --no-auth
            {{- end }}
            {{- if not .Values.store }}
            - --no-store
            {{- end }}
            {{- range .Values.args }}
            - {{ quote . }}
            {{- end }}
          env: {{ toJson $env }}
          envFrom:
            - secretRef: {name: {{ quote .Values.secret }}, optional: {{ .Values.noAuth }}}
          ports:
            - {name: http, containerPort: {{ .Values.port }}}
          startupProbe:
            httpGet: {path: /health, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            failureThreshold: {{ mul .Values.startupMinutes 12 }}
          livenessProbe:
            httpGet: {path: /health, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /ready, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          lifecycle:
            # The Service goes on sending requests for a moment after a pod is told to stop.
            preStop:
              exec: {command: [sleep, "5"]}
          resources: {{ toJson $resources }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: shared-memory, mountPath: /dev/shm}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        {{- with .Values.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        - name: shared-memory
          emptyDir: {medium: Memory}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.storage.size }}}
