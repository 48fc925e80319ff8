# One node, with NATS and MongoDB. Further BOARDLOG_ variables go in boardlog.env beside this file.
# The node's volume holds its board index, which needs about a third of the log's size.
# NATS and MongoDB have no passwords, and publish no ports. MONGO_IMAGE replaces MongoDB's image.
name: boardlog

services:
  nats:
    image: nats:2.15-alpine
    entrypoint: [sh, /etc/nats/watchdog.sh]
    command: [--config, /etc/nats/single.conf]
    environment:
      NATS_NAME: nats
      NATS_LISTEN: 0.0.0.0:4222
      NATS_MONITOR: 0.0.0.0:8222
      NATS_STORE: /data
    volumes: [nats:/data, ./nats:/etc/nats:ro]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      start_period: 10m
    restart: unless-stopped
    stop_grace_period: 1m

  mongo:
    image: ${MONGO_IMAGE:-mongo:8.0}
    command: [--dbpath, /data/db, --bind_ip, 0.0.0.0, --port, "27017", --wiredTigerCacheSizeGB, "1", --quiet]
    volumes: [mongo:/data/db]
    restart: unless-stopped
    stop_grace_period: 1m

  boardlog:
    image: boardlog
    build: {context: .., dockerfile: docker/Dockerfile}
    command: [serve]
    environment:
      BOARDLOG_DATA: /data
      BOARDLOG_LISTEN: 0.0.0.0:8080
      BOARDLOG_FILES: ${BOARDLOG_FILES:-/files}
      BOARDLOG_NATS: nats://nats:4222
      BOARDLOG_MONGO: mongodb://mongo:27017
    env_file: [{path: boardlog.env, required: false}]
    volumes: [boardlog:/data, files:/files]
    ports: ["${PUBLISH:-127.0.0.1:8080}:8080"]
    depends_on:
      nats: {condition: service_healthy}
      mongo: {condition: service_started}
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    stop_grace_period: 30s

volumes: {nats: {}, mongo: {}, boardlog: {}, files: {}}
