global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: callgate
    static_configs:
      - targets: ["callgate:8000"]
  # With --upstream, add a job for the vLLM servers: the engine's series are theirs.
