# Three nodes on one machine. docs/service.md says how to start them.

x-settings: &settings
  TAIERD_DATABASE: postgres://taierd@postgres/taierd
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
  TAIERD_ADMIN_TOKEN: ${TAIERD_ADMIN_TOKEN:?choose a token for the API}
  TAIERD_ZOOKEEPER: zookeeper:2181
  TAIERD_TIMEZONE: ${TAIERD_TIMEZONE:-}

x-node: &node
  build: .
  restart: unless-stopped
  stop_grace_period: 60s # more than drain_timeout and kill_grace together
  depends_on:
    postgres: {condition: service_healthy}
    zookeeper: {condition: service_started}

services:
  postgres:
    image: postgres:17
    # A report over all days locks the tables and indexes of each.
    command: [postgres, -c, max_locks_per_transaction=1024]
    restart: unless-stopped
    environment:
      POSTGRES_USER: taierd
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the server that makes the database does not offer.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=taierd]
      interval: 2s
      retries: 60

  zookeeper:
    image: zookeeper:3.9
    restart: unless-stopped

  node1:
    <<: *node
    environment: {<<: *settings, TAIERD_NODE: node1}
    ports: ["127.0.0.1:8090:8090"]
    volumes: ["node1:/var/lib/taierd"]

  node2:
    <<: *node
    environment: {<<: *settings, TAIERD_NODE: node2}
    ports: ["127.0.0.1:8091:8090"]
    volumes: ["node2:/var/lib/taierd"]

  node3:
    <<: *node
    environment: {<<: *settings, TAIERD_NODE: node3}
    ports: ["127.0.0.1:8092:8090"]
    volumes: ["node3:/var/lib/taierd"]

volumes:
  postgres:
  node1:
  node2:
  node3:
