services:
  callgate:
    build: ..
    command: ["${MODEL:-ibm-granite/granite-4.0-350m}"]
    # callgate has no authentication, so the port is published on this host only.
    ports: ["127.0.0.1:8000:8000"]
    environment: [HF_TOKEN]
    volumes: ["models:/root/.cache/huggingface"]
    # vLLM's workers exchange tensors through shared memory.
    shm_size: 8gb
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

volumes:
  models:
