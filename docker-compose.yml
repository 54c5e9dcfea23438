# The proxy in front of the mock Hub and its sample data: `docker compose up --build`.
# For a real Hub: `MCP_HUB_URL=https://hub.example.com docker compose up --build --no-deps mcp-hub-mcp`.
# deploy/ has the production set-up, with TLS and replicas.
services:
  mcp-hub-mcp:
    build: .
    environment:
      MCP_HUB_URL: ${MCP_HUB_URL:-http://mock-hub:8000}
      MCP_HUB_DATA_DIR: /data/catalog # the history, on the volume below
    ports:
      - "127.0.0.1:10004:10004"
    volumes:
      - data:/data
    depends_on:
      mock-hub:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 20s

  mock-hub:
    build: .
    command: ["python", "-m", "mock_hub", "--host", "0.0.0.0", "--port", "8000"]
    environment:
      PORT: "8000" # for the image's health check
    healthcheck:
      interval: 5s
    restart: unless-stopped

volumes:
  data:
