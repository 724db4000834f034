# After compose.yaml, this puts the slim image in front of a vLLM server that runs elsewhere.
services:
  callgate:
    build: {target: slim}
    command:
      - ${MODEL:?the checkpoint that the upstream serves}
      - --upstream=${UPSTREAM:?the URL of a vLLM server or router}
      - --workers=${WORKERS:-2}
    environment:
      CALLGATE_UPSTREAM_API_KEY:
    shm_size: !reset null
    deploy: !reset null
