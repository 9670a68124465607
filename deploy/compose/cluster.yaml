# Three nodes and three brokers on one machine, to try a cluster. The brokers have neither TLS nor passwords.
#
#   install -d -m 0700 deploy/compose/secrets
#   openssl rand -hex 32 > deploy/compose/secrets/master.key && chmod 0444 deploy/compose/secrets/master.key
#   docker compose -f deploy/compose/cluster.yaml up
name: annals-cluster

x-kafka: &kafka
  image: apache/kafka:4.1.0
  restart: unless-stopped
  healthcheck:
    test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "127.0.0.1:9092", --list]
    interval: 15s
    start_period: 2m

x-kafka-settings: &kafka-settings
  CLUSTER_ID: YW5uYWxzLWNvbXBvc2UtMQ
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka-1:9093,2@kafka-2:9093,3@kafka-3:9093
  KAFKA_LOG_DIRS: /var/lib/kafka/data
  KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"

x-annals: &annals
  image: annals
  build: { context: ../.., dockerfile: deploy/Containerfile }
  secrets: [master-key]
  configs: [{ source: settings, target: /data/annals.toml }]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node: &node
  <<: *annals
  depends_on:
    init: { condition: service_completed_successfully }
  restart: unless-stopped
  stop_grace_period: 1m

services:
  kafka-1:
    <<: *kafka
    environment:
      <<: *kafka-settings
      KAFKA_NODE_ID: 1
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka-1:9092
    volumes: ["kafka-1:/var/lib/kafka/data"]
  kafka-2:
    <<: *kafka
    environment:
      <<: *kafka-settings
      KAFKA_NODE_ID: 2
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka-2:9092
    volumes: ["kafka-2:/var/lib/kafka/data"]
  kafka-3:
    <<: *kafka
    environment:
      <<: *kafka-settings
      KAFKA_NODE_ID: 3
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka-3:9092
    volumes: ["kafka-3:/var/lib/kafka/data"]
  # It waits for every broker, since their number decides how many replicas the topics get.
  init:
    <<: *annals
    hostname: annals-1
    command: [init]
    volumes: ["annals-1:/data"]
    depends_on:
      kafka-1: { condition: service_healthy }
      kafka-2: { condition: service_healthy }
      kafka-3: { condition: service_healthy }
  annals-1:
    <<: *node
    hostname: annals-1
    volumes: ["annals-1:/data"]
    ports: ["127.0.0.1:7491:7480"]
  annals-2:
    <<: *node
    hostname: annals-2
    volumes: ["annals-2:/data"]
    ports: ["127.0.0.1:7492:7480"]
  annals-3:
    <<: *node
    hostname: annals-3
    volumes: ["annals-3:/data"]
    ports: ["127.0.0.1:7493:7480"]

configs:
  settings: { file: cluster.toml }

secrets:
  master-key: { file: secrets/master.key }

volumes:
  kafka-1:
  kafka-2:
  kafka-3:
  annals-1:
  annals-2:
  annals-3:
