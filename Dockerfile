# docker build --target slim .    the gateway alone, for --upstream
# docker build .                  with the embedded engine, on vLLM's official image

FROM python:3.11-slim AS slim
COPY . /opt/callgate
# xgrammar imports torch, but the gateway needs none of its CUDA libraries.
RUN pip install --no-cache-dir 'uv>=0.14,<0.15' \
    && uv pip install --system --no-cache --compile-bytecode --torch-backend cpu \
        '/opt/callgate[mistral,postgres]' \
    && useradd --uid 10001 --home-dir /data --create-home callgate
USER 10001
ENV HOME=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=2m \
    CMD ["python3", "-m", "gateway.cli.health"]
# Inside a container, loopback is out of reach of a published port.
ENTRYPOINT ["callgate", "serve", "--host=0.0.0.0"]

FROM vllm/vllm-openai:v0.36.0 AS gpu
COPY . /opt/callgate
RUN uv pip install --system --no-cache --compile-bytecode '/opt/callgate[postgres]' \
    && useradd --uid 10001 --home-dir /data --create-home callgate
USER 10001
ENV HOME=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=30m \
    CMD ["python3", "-m", "gateway.cli.health"]
ENTRYPOINT ["callgate", "serve", "--host=0.0.0.0"]
