# A pool on one machine, with Jaeger to view its traces:
#
#   TABLES=/path/to/data docker compose -f deploy/compose.yaml up --build
#
# The page is at http://localhost:32080, and Jaeger at http://localhost:16686. There is no
# password and no TLS, so the ports are published on loopback only.
name: quern

x-environment: &environment
  QUERN_CONFIG: /etc/quern/quern.yaml
  QUERN_INSECURE: "true"
  QUERN_ALLOW: /exports
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318

x-quern: &quern
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  healthcheck:
    # The image has no HTTP client but bash.
    test:
      - CMD
      - bash
      - -c
      - exec 3<>/dev/tcp/127.0.0.1/32080 && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 && head -1 <&3 | grep -q ' 200 '
    interval: 5s
    timeout: 3s

services:
  coordinator:
    <<: *quern
    command: [coordinator, --advertise=coordinator]
    environment: *environment
    ports:
      - 127.0.0.1:5432:5432
      - 127.0.0.1:32010:32010
      - 127.0.0.1:32080:32080
    volumes:
      - ${TABLES:-./data}:/data:ro
      - exports:/exports
      - state:/var/lib/quern
    stop_grace_period: 2m10s

  worker:
    <<: *quern
    # Replicas share a name, so each goes by its address.
    entrypoint: [sh, -c, 'exec quern worker --advertise="$$(hostname -i | cut -d" " -f1)"']
    command: []
    environment:
      <<: *environment
      QUERN_COORDINATOR: coordinator:32011
    volumes:
      - ${TABLES:-./data}:/data:ro
      - exports:/exports
      # Each worker locks a folder of its own in it.
      - nodes:/var/lib/quern
    deploy:
      replicas: ${WORKERS:-3}
      resources:
        limits:
          memory: ${WORKER_MEMORY:-2g}
    # SIGTERM lets a worker finish its queries, for up to five minutes.
    stop_grace_period: 5m10s

  jaeger:
    image: jaegertracing/all-in-one:1.75.0
    ports:
      - 127.0.0.1:16686:16686

volumes:
  exports:
  nodes:
  state:
