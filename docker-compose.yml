# docs/operations.md explains this file. It needs three variables, here or in a file named .env:
#   REPLIK_PICTURES  the absolute path of the folder to watch
#   REPLIK_PASSWORD  the broker's password, of letters and digits: openssl rand -hex 24
#   REPLIK_TOKEN     the token of the HTTP API and the page, likewise
name: replik

x-environment: &environment
  REPLIK_BROKER: redis://:${REPLIK_PASSWORD:?set REPLIK_PASSWORD}@broker:6379/0
  REPLIK_LOG_FORMAT: ${REPLIK_LOG_FORMAT:-text}
  # A container's own name would change whenever it is made anew.
  REPLIK_ORIGIN: store

x-part: &part
  build:
    context: .
    dockerfile: ops/Dockerfile
  init: true
  restart: unless-stopped
  stop_grace_period: 20s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging
    driver: local # unlike the default, it rotates
  healthcheck:
    test: [CMD, replik, health, --here]
    interval: 30s
    timeout: 25s
    start_period: 10m # the first start compiles the kernels

x-reader: &reader
  <<: *part
  cpu_shares: 128 # of 1024, so that queries go first. Niceness counts only within one container.
  environment:
    <<: *environment
    REPLIK_FOLDERS: ${REPLIK_PICTURES:?set REPLIK_PICTURES}
  volumes:
    - cache:/var/cache/replik
    # At the same path as on the host, so that matches name files that you can open.
    - type: bind
      source: ${REPLIK_PICTURES:?set REPLIK_PICTURES}
      target: ${REPLIK_PICTURES:?set REPLIK_PICTURES}
      read_only: true
  depends_on:
    store:
      condition: service_healthy # it has filled the cache by then

services:
  broker:
    image: valkey/valkey:9
    user: valkey
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging: *logging
    environment:
      REDISCLI_AUTH: ${REPLIK_PASSWORD:?set REPLIK_PASSWORD}
    # The configuration comes on standard input, so that `ps` shows no password.
    entrypoint:
      - sh
      - -c
      - |
        exec valkey-server - <<END
        requirepass "$$REDISCLI_AUTH"
        appendonly yes
        appendfsync no
        save ""
        maxmemory-policy noeviction
        END
    volumes:
      - broker:/data
    healthcheck:
      test: [CMD, sh, -c, "valkey-cli ping | grep -q PONG"]
      interval: 5s

  # Every process that opens the store runs in this one container: LMDB tells them apart by their PIDs,
  # which are unique only within one. Run commands with `docker compose exec store`, never with `run`.
  store:
    <<: *part
    command: [replik, up, --host, 0.0.0.0, --port, "8470"]
    environment:
      <<: *environment
      REPLIK_TOKEN: ${REPLIK_TOKEN:?set REPLIK_TOKEN}
      REPLIK_QUERY_WORKERS: ${REPLIK_QUERY_WORKERS:-2}
    ports:
      - 127.0.0.1:${REPLIK_PORT:-8470}:8470
    volumes:
      - data:/var/lib/replik
      - cache:/var/cache/replik
    depends_on:
      broker:
        condition: service_healthy

  watcher:
    <<: *reader
    command: [replik, watch]

  extractor:
    <<: *reader
    command: [replik, worker, --role, extract, --workers, "1"]
    scale: 2

volumes:
  broker:
  cache:
  data:
