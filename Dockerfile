FROM python:3.13-slim AS build

# Optional parts, such as "redis,postgres" or "all".
ARG EXTRAS=""

WORKDIR /src
RUN python -m venv /opt/venv
COPY requirements.txt .
RUN /opt/venv/bin/pip install --no-cache-dir -r requirements.txt
COPY pyproject.toml README.md ./
COPY src src
COPY mock_hub mock_hub
RUN /opt/venv/bin/pip install --no-cache-dir -c requirements.txt ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.13-slim

RUN useradd --uid 10001 --create-home mcp && install -d -o mcp /data
COPY --from=build /opt/venv /opt/venv

ENV PATH=/opt/venv/bin:$PATH \
    HOST=0.0.0.0 \
    PORT=10004 \
    MCP_HUB_CACHE_DIR=/data/cache \
    MCP_HUB_DATA_DIR=/data/catalog \
    RAG_CONTEXT_DATA_DIR=/data/memories \
    DATA_DIR=/data/documents \
    HF_HOME=/data/cache/huggingface

USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 10004

HEALTHCHECK --interval=30s --timeout=5s --start-period=20s CMD ["python", "-m", "mcp_hub_mcp.healthcheck"]
CMD ["mcp-hub-mcp"]
