# The shipped HAProxy configuration in front of one node that needs no other server.
services:
  api1:
    image: ${ANY_IMAGE:-boardlog:latest}
    command: [serve, --mongo, memory]
    environment: {BOARDLOG_DATA: /data, BOARDLOG_LISTEN: "0.0.0.0:8080"}
    volumes: [api1:/data]
  haproxy:
    image: haproxy
    command: [-f, /etc/haproxy.cfg]
    environment:
      HAPROXY_LISTEN: 0.0.0.0:8080
      HAPROXY_STATS: 0.0.0.0:8404
      API_1: api1:8080
      API_2: api1:8080
      API_3: api1:8080
    volumes: [../../../docker/haproxy.cfg:/etc/haproxy.cfg:ro]
