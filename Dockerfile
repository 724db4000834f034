FROM vllm/vllm-openai:v0.32.0

COPY . /opt/callgate
RUN uv pip install --system --no-cache /opt/callgate

EXPOSE 8000
# Inside a container, loopback is out of reach of a published port.
ENTRYPOINT ["callgate", "serve", "--host", "0.0.0.0"]
