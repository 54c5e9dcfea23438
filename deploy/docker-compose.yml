# nginx with TLS, two replicas, Redis and PostgreSQL. docs/deployment.md explains it.
# Beside this file put tls/cert.pem, tls/key.pem, and a .env with MCP_HUB_URL, MCP_HUB_PUBLIC_URL,
# MCP_HUB_TOKENS or MCP_HUB_OIDC_ISSUER, MCP_HUB_SECRET_KEY (`openssl rand -hex 32`), and any other settings.
name: mcp-hub

x-environment: &environment
  MCP_HUB_URL: ${MCP_HUB_URL:?the address of the Hub}
  MCP_HUB_PUBLIC_URL: ${MCP_HUB_PUBLIC_URL:?the address that clients use}
  # One is enough. With both empty a replica refuses to start, rather than serve with no authentication.
  MCP_HUB_TOKENS: ${MCP_HUB_TOKENS:-}
  MCP_HUB_OIDC_ISSUER: ${MCP_HUB_OIDC_ISSUER:-}
  MCP_HUB_REDIS_URL: redis://redis:6379/0
  MCP_HUB_DATABASE_URL: postgresql://mcp@postgres:5432/mcp # the catalog's history, and any memories
  PGPASSWORD: ${POSTGRES_PASSWORD:-mcp}
  MCP_HUB_TRUSTED_PROXIES: 172.30.104.10
  MCP_HUB_LOG_FORMAT: json
  HOST: 0.0.0.0
  PORT: "10004"

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # rotates

x-replica: &replica
  <<: *service
  build:
    context: ..
    args:
      EXTRAS: all
  env_file:
    - path: .env
      required: false
  environment: *environment
  depends_on:
    redis:
      condition: service_healthy
    postgres:
      condition: service_healthy
  stop_grace_period: 65s # over MCP_HUB_DRAIN_SECONDS plus MCP_HUB_GRACE_SECONDS
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

services:
  nginx:
    <<: *service
    image: nginx:stable-alpine
    command:
      - sh
      - -c
      - >-
        sed -e s/127.0.0.1:10004/172.30.104.11:10004/ -e s/127.0.0.1:10005/172.30.104.12:10004/
        /etc/nginx/mcp-hub.conf > /etc/nginx/nginx.conf && exec nginx -g 'daemon off;'
    ports: ["${HTTPS_PORT:-443}:443"]
    volumes:
      - ./nginx.conf:/etc/nginx/mcp-hub.conf:ro
      - ./tls:/etc/nginx/tls:ro
    networks:
      default:
        ipv4_address: 172.30.104.10

  replica-1:
    <<: *replica
    volumes: ["replica-1:/data"]
    networks:
      default:
        ipv4_address: 172.30.104.11

  replica-2:
    <<: *replica
    volumes: ["replica-2:/data"]
    networks:
      default:
        ipv4_address: 172.30.104.12

  redis:
    <<: *service
    image: redis:7-alpine
    command: [redis-server, --save, ""] # nothing in it outlives a minute
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  # No port is published. POSTGRES_PASSWORD counts at the first start only.
  postgres:
    <<: *service
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: mcp
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-mcp}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mcp]
      interval: 5s

# Fixed addresses: nginx looks a name up only once, and a recreated container would get another.
networks:
  default:
    ipam:
      config:
        - subnet: 172.30.104.0/24
          ip_range: 172.30.104.128/25

volumes:
  postgres: # the catalog's store and the memories: back this one up
  replica-1:
  replica-2:
