# The whole system on one machine, for a look round: nothing here is secured or replicated.
#
#   docker compose -f deploy/compose/compose.yaml up --build
#
# The dashboard is then at http://localhost:3000, and the learner at http://localhost:8080/status.
# With PREDICT_TOKEN set to a word of your own, it also answers POST /predict, and shows its labels.
name: stream-learner

x-product: &product
  build: ../..
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --list
      interval: 10s
      timeout: 20s
      retries: 12

  topics:
    image: apache/kafka:4.1.0
    entrypoint: [sh, -ec]
    command:
      - for topic in documents predictions; do /opt/kafka/bin/kafka-topics.sh
        --bootstrap-server kafka:9092 --create --if-not-exists --topic $$topic; done
    depends_on:
      kafka: {condition: service_healthy}

  learner:
    <<: *product
    command:
      - run
      - --brokers=kafka:9092
      - --input=documents
      - --output=predictions
      - --state-dir=/var/lib/stream-learner
      - --max-memory=512MiB
    environment:
      STREAM_LEARNER_HTTP_PREDICT: ${PREDICT_TOKEN:+true}
      STREAM_LEARNER_PREDICT_TOKEN: ${PREDICT_TOKEN:-}
    volumes: ["state:/var/lib/stream-learner"]
    ports: ["127.0.0.1:8080:8080"]
    mem_limit: 1280m
    stop_grace_period: 30s
    restart: on-failure
    depends_on:
      topics: {condition: service_completed_successfully}

  # The demo's documents, slowly enough to watch the model converge.
  feeder:
    <<: *product
    init: true
    entrypoint: [sh, -ec]
    command:
      - python -m stream_learner.demo.corpus |
        stream-learner feed - --brokers=kafka:9092 --topic=documents --rate=15
    depends_on:
      topics: {condition: service_completed_successfully}

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../grafana/alerts.yml:/etc/prometheus/alerts.yml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.3.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/stream-learner.json
    volumes:
      - ../../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../../grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  kafka:
  state:
