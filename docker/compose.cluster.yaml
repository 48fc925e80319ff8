# Three API nodes behind HAProxy, two projectors, three NATS servers and a MongoDB replica set.
# Each node's volume holds its board index, which needs about a third of the log's size.
# All nodes share the volume of uploaded files. On several hosts, set BOARDLOG_FILES to an S3 URL instead.
# Further BOARDLOG_ variables go in boardlog.env beside this file. NATS and MongoDB have no passwords, and
# publish no ports. `make cluster` runs this same file as local processes, without Docker.
# MONGO_IMAGE replaces MongoDB's image.
name: boardlog-cluster

x-nats: &nats
  image: nats:2.15-alpine
  entrypoint: [sh, /etc/nats/watchdog.sh]
  command: [--config, /etc/nats/cluster.conf]
  healthcheck:
    test: [CMD, wget, -qO-, "http://127.0.0.1:8222/healthz"]
    interval: 5s
    start_period: 10m
  restart: unless-stopped
  stop_grace_period: 1m

x-nats-environment: &nats-environment
  NATS_LISTEN: 0.0.0.0:4222
  NATS_CLUSTER_LISTEN: 0.0.0.0:6222
  NATS_MONITOR: 0.0.0.0:8222
  NATS_STORE: /data

x-mongo: &mongo
  image: ${MONGO_IMAGE:-mongo:8.0}
  command: [--replSet, boardlog, --dbpath, /data/db, --bind_ip, 0.0.0.0, --port, "27017", --wiredTigerCacheSizeGB, "1", --oplogSize, "1024", --quiet]
  restart: unless-stopped
  stop_grace_period: 1m

x-node: &node
  image: boardlog
  pull_policy: never
  environment:
    BOARDLOG_DATA: /data
    BOARDLOG_LISTEN: 0.0.0.0:8080
    BOARDLOG_NATS: nats://nats1:4222,nats://nats2:4222,nats://nats3:4222
    BOARDLOG_FILES: ${BOARDLOG_FILES:-/files}
    BOARDLOG_NATS_REPLICAS: "3"
    BOARDLOG_MONGO: mongodb://mongo1:27017,mongo2:27017,mongo3:27017/?replicaSet=boardlog
  env_file: [{path: boardlog.env, required: false}]
  depends_on:
    nats1: {condition: service_healthy}
    nats2: {condition: service_healthy}
    nats3: {condition: service_healthy}
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 30s

x-api: &api
  <<: *node
  command: [serve, --role, api, --drain-delay, 3s]

x-projector: &projector
  <<: *node
  command: [serve, --role, projector]

services:
  nats1:
    <<: *nats
    environment:
      <<: *nats-environment
      NATS_NAME: nats1
      NATS_CLUSTER_ADVERTISE: nats1:6222
      NATS_PEER_1: nats://nats2:6222
      NATS_PEER_2: nats://nats3:6222
    volumes: [nats1:/data, ./nats:/etc/nats:ro]
  nats2:
    <<: *nats
    environment:
      <<: *nats-environment
      NATS_NAME: nats2
      NATS_CLUSTER_ADVERTISE: nats2:6222
      NATS_PEER_1: nats://nats1:6222
      NATS_PEER_2: nats://nats3:6222
    volumes: [nats2:/data, ./nats:/etc/nats:ro]
  nats3:
    <<: *nats
    environment:
      <<: *nats-environment
      NATS_NAME: nats3
      NATS_CLUSTER_ADVERTISE: nats3:6222
      NATS_PEER_1: nats://nats1:6222
      NATS_PEER_2: nats://nats2:6222
    volumes: [nats3:/data, ./nats:/etc/nats:ro]

  mongo1: {<<: *mongo, volumes: [mongo1:/data/db]}
  mongo2: {<<: *mongo, volumes: [mongo2:/data/db]}
  mongo3: {<<: *mongo, volumes: [mongo3:/data/db]}
  replica-set:
    image: ${MONGO_IMAGE:-mongo:8.0}
    entrypoint: [mongosh, --quiet, --host, mongo1, --eval]
    command:
      - >-
        db.hello().setName ||
        rs.initiate({_id: "boardlog", members: [1, 2, 3].map(n => ({_id: n, host: "mongo" + n + ":27017"}))})
    depends_on: [mongo1, mongo2, mongo3]
    restart: on-failure

  # api1 builds the image, and the other nodes use it too.
  api1:
    <<: *api
    build: {context: .., dockerfile: docker/Dockerfile}
    volumes: [api1:/data, files:/files]
  api2: {<<: *api, volumes: [api2:/data, files:/files]}
  api3: {<<: *api, volumes: [api3:/data, files:/files]}
  projector1: {<<: *projector, volumes: [projector1:/data, files:/files]}
  projector2: {<<: *projector, volumes: [projector2:/data, files:/files]}

  haproxy:
    image: haproxy:3.2-alpine
    command: [-f, /usr/local/etc/haproxy/haproxy.cfg]
    environment:
      HAPROXY_LISTEN: 0.0.0.0:8080
      HAPROXY_STATS: 0.0.0.0:8404
      READY_PATH: /readyz/reads
      API_1: api1:8080
      API_2: api2:8080
      API_3: api3:8080
    volumes: [./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro]
    ports: ["${PUBLISH:-127.0.0.1:8080}:8080"]
    # HAProxy's connection limit is half of its limit on open files.
    ulimits: {nofile: 65536}
    restart: unless-stopped

volumes:
  nats1:
  nats2:
  nats3:
  mongo1:
  mongo2:
  mongo3:
  api1:
  api2:
  api3:
  projector1:
  projector2:
  files:
