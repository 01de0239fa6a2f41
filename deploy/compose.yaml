# A registry behind TLS. docs/operations.md says how to start it.
name: nullguard

x-nullguard: &nullguard
  # With no `image`, each service has a tag of its own. They share every layer.
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  pull_policy: build
  restart: unless-stopped
  init: true
  # A worker has 20 s to finish its job.
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    NULLGUARD_SITE_URL: ${SITE_URL:?set it in deploy/.env}
    NULLGUARD_MASTER_KEY_FILE: /run/secrets/master-key
    NULLGUARD_DATABASE_URL: postgresql://nullguard:${SERVICES_PASSWORD:?set it in deploy/.env}@postgres/nullguard
    NULLGUARD_BROKER_URL: redis://:${SERVICES_PASSWORD}@redis/0
    NULLGUARD_S3_BUCKET: ${S3_BUCKET:?set it in deploy/.env}
    NULLGUARD_S3_ENDPOINT: ${S3_ENDPOINT:-}
    NULLGUARD_S3_REGION: ${S3_REGION:-}
    NULLGUARD_S3_ACCESS_KEY: ${S3_ACCESS_KEY:?set it in deploy/.env}
    NULLGUARD_S3_SECRET_KEY: ${S3_SECRET_KEY:?set it in deploy/.env}
  secrets: [master-key]
  volumes: ["models:/models"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

services:
  proxy:
    image: nginx:stable
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./secrets/tls:/etc/nginx/tls:ro
    # nginx holds uploads in memory. They are unmarked, so none of it may be swapped to a disk.
    mem_limit: 4g
    memswap_limit: 4g
    depends_on:
      web: {condition: service_started, restart: true}

  web:
    <<: *nullguard
    command: [web, --host, 0.0.0.0]

  cpu-worker:
    <<: *nullguard
    command: [worker, --device, cpu]

  gpu-worker:
    <<: *nullguard
    profiles: [gpu]
    command: [worker, --device, cuda]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

  postgres:
    image: postgres:15
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: nullguard
      POSTGRES_PASSWORD: ${SERVICES_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=nullguard]
      interval: 5s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    # Lost messages are sent again, so it needs no disk.
    command: [redis-server, --save, "", --requirepass, "${SERVICES_PASSWORD}"]

secrets:
  master-key:
    file: ./secrets/master-key.txt

volumes:
  database:
  models:
