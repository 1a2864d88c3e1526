# docker compose --file deploy/compose.yaml up --build
# For trying logitd out: nothing here asks for a password, so every port is on loopback only.
name: logitd

x-logitd: &logitd
  image: logitd
  pull_policy: never
  read_only: true
  restart: unless-stopped
  environment:
    LOGITD_KAFKA: kafka:19092
    LOGITD_REDIS: redis://redis:6379/0

services:
  kafka:
    image: apache/kafka:4.3.0
    entrypoint: [sh, -ec]
    command:
      - |
        java -cp '/opt/kafka/libs/*' kafka.tools.StorageTool format --ignore-formatted \
          --cluster-id=bG9naXRkLWNvbXBvc2UtMQ --config=/etc/kafka.properties
        exec java -Xmx1g -cp '/opt/kafka/libs/*' kafka.Kafka /etc/kafka.properties
    ports: ["127.0.0.1:9092:9092"]
    volumes:
      - ./compose/kafka.properties:/etc/kafka.properties:ro
      - kafka:/var/lib/kafka/data

  redis:
    image: redis:8
    command: [redis-server, --appendonly, "yes", --rdbcompression, "no", --protected-mode, "no"]
    ports: ["127.0.0.1:6379:6379"]
    volumes: [redis:/data]

  logitd:
    <<: *logitd
    build: {context: .., dockerfile: deploy/Dockerfile}
    ports: ["127.0.0.1:9464:9464"]
    depends_on: [kafka, redis]

  feed:
    <<: *logitd
    command: [feed]
    depends_on: [logitd]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/logitd.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./compose/grafana-datasource.yml:/etc/grafana/provisioning/datasources/logitd.yml:ro
      - ./compose/grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/logitd.yml:ro
      - ./dashboard.json:/etc/grafana/dashboards/logitd.json:ro

volumes:
  kafka:
  redis:
