name: callgate

services:
  callgate:
    build: {context: .., target: gpu}
    command: ["${MODEL:-ibm-granite/granite-4.0-350m}"]
    ports: ["127.0.0.1:8000:8000"]
    environment:
      VLLM_API_KEY: ${VLLM_API_KEY:?the key that clients must present}
      HF_TOKEN:
      # Of a PostgreSQL database. Unset, responses are stored in the volume.
      CALLGATE_STORE_URL:
    # Downloaded models, compiled kernels and stored responses.
    volumes: ["data:/data"]
    init: true
    restart: unless-stopped
    # Longer than --shutdown-timeout.
    stop_grace_period: 45s
    # vLLM's workers exchange tensors through shared memory.
    shm_size: 8gb
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./helm/monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?the password of Grafana's admin}
    volumes:
      - ./compose/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/callgate.yaml:ro
      - ./compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/callgate.yaml:ro
      - ./helm/monitoring/dashboard.json:/etc/grafana/dashboards/callgate.json:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  data:
  prometheus:
  grafana:
