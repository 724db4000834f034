# A Hugging Face name. With an upstream, only its tokenizer and settings are downloaded.
model: ibm-granite/granite-4.0-350m
# The URL of a vLLM server, router or Service. Empty embeds vLLM in each pod.
upstream: ""
# More flags for `callgate serve`, such as ["--max-model-len=8192"].
args: []
env: []

replicas: 1
# For each pod with an embedded engine. More than one turns tensor parallelism on.
gpus: 1
# For each pod in front of an upstream.
workers: 2

# Built from the Dockerfile: its `gpu` target, or `slim` with an upstream.
image: callgate:0.1.0
imagePullSecrets: []

# A Secret whose entries become environment variables. It must hold VLLM_API_KEY unless noAuth is
# set, and may hold HF_TOKEN and CALLGATE_UPSTREAM_API_KEY.
secret: callgate
noAuth: false

# A Secret of type kubernetes.io/tls. With one, the pods and their probes speak HTTPS.
tlsSecret: ""

# Whether responses are stored. Several replicas need `storeUrl`, or no store.
store: true
# The entry of a Secret that holds the URL of a PostgreSQL database, which the pods then share.
storeUrl:
  secret: ""
  key: CALLGATE_STORE_URL
# Sends each client address to one pod, whose prefix cache then has its earlier turns.
stickyClients: false
# For each pod: downloaded models, compiled kernels and, without `storeUrl`, stored responses.
storage:
  size: 50Gi
  className: ""

# How long streams may go on after a pod is told to stop.
shutdownSeconds: 30
# How long a pod may take to download and load its model.
startupMinutes: 30

# What each pod listens on.
port: 8000
service:
  type: ClusterIP
  port: 8000

resources: {}
# Such as nvidia, where that is not the cluster's default runtime.
runtimeClassName: ""
nodeSelector: {}
tolerations: []

monitoring:
  # A PodMonitor and the alert rules, for the Prometheus Operator.
  prometheus: false
  # The dashboard, as a ConfigMap for Grafana's sidecar.
  grafana: false
  # Whatever labels your Prometheus selects its monitors and rules by.
  labels: {}
