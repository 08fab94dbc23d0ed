# The whole system on one Docker host. Write the passwords first: sh deploy/make-env.sh
name: mailprint

x-service: &service
  build: {context: ., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  stop_grace_period: 30s
  environment: &settings
    MAILPRINT_COMPOSE: "true"
    MAILPRINT_AMQP_URL: amqp://mailprint:${BROKER_SERVICE_PASSWORD:?run deploy/make-env.sh}@rabbitmq:5672/%2F
    MAILPRINT_REDIS_URL: redis://:${STORE_PASSWORD:?run deploy/make-env.sh}@redis:6379/0
    MAILPRINT_RETENTION: ${MAILPRINT_RETENTION:-72h}
  depends_on:
    rabbitmq: {condition: service_healthy}
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9100/readyz')"]
    interval: 10s
    start_period: 2m

services:
  # Runs once at each start. With TLS_FOLDER, it takes certificate.pem and key.pem from there.
  certificate:
    build: {context: ., dockerfile: deploy/Dockerfile}
    cap_drop: [ALL]
    network_mode: none
    command: [certificate, /var/lib/mailprint-tls, --name, "${PUBLIC_NAME:-${LISTEN_ADDRESS:-127.0.0.1}}"]
    environment:
      MAILPRINT_TLS_CERTIFICATE: ${TLS_FOLDER:+/given/certificate.pem}
      MAILPRINT_TLS_KEY: ${TLS_FOLDER:+/given/key.pem}
    volumes:
      - tls:/var/lib/mailprint-tls
      - ${TLS_FOLDER:-./deploy}:/given:ro

  rabbitmq:
    image: rabbitmq:4.2.5
    hostname: rabbitmq # the node finds its data by its name
    user: rabbitmq
    group_add: ["10001"] # to read the server's key
    entrypoint: [sh, /etc/rabbitmq/start.sh]
    restart: unless-stopped
    stop_grace_period: 1m
    environment:
      BROKER_SERVICE_PASSWORD: ${BROKER_SERVICE_PASSWORD:?run deploy/make-env.sh}
      BROKER_SORTER_PASSWORD: ${BROKER_SORTER_PASSWORD:?run deploy/make-env.sh}
      BROKER_TRACKER_PASSWORD: ${BROKER_TRACKER_PASSWORD:?run deploy/make-env.sh}
      BROKER_ADMIN_PASSWORD: ${BROKER_ADMIN_PASSWORD:?run deploy/make-env.sh}
    ports: ["127.0.0.1:5672:5672", "${LISTEN_ADDRESS:-127.0.0.1}:5671:5671"]
    depends_on:
      certificate: {condition: service_completed_successfully}
    volumes:
      - tls:/var/lib/mailprint-tls:ro
      - broker:/var/lib/rabbitmq
      - ./deploy/rabbitmq/rabbitmq.conf:/etc/rabbitmq/rabbitmq.conf:ro
      - ./deploy/rabbitmq/definitions.json:/etc/rabbitmq/definitions.json:ro
      - ./deploy/rabbitmq/enabled_plugins:/etc/rabbitmq/enabled_plugins:ro
      - ./deploy/rabbitmq/start.sh:/etc/rabbitmq/start.sh:ro
    healthcheck:
      test: [CMD, rabbitmq-diagnostics, -q, check_running]
      interval: 15s
      start_period: 2m

  redis:
    image: redis:8.8.0
    user: redis
    command:
      - redis-server
      - /etc/redis.conf
      - --requirepass
      - ${STORE_PASSWORD:?run deploy/make-env.sh}
      - --maxmemory
      - ${STORE_MEMORY:-4gb}
    restart: unless-stopped
    stop_grace_period: 1m
    environment:
      REDISCLI_AUTH: ${STORE_PASSWORD:?run deploy/make-env.sh}
    volumes:
      - store:/data
      - ./deploy/redis.conf:/etc/redis.conf:ro
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 10s
      start_period: 5m

  postgres:
    image: postgres:18.1
    user: postgres
    restart: unless-stopped
    stop_grace_period: 1m
    environment:
      POSTGRES_USER: mailprint
      POSTGRES_PASSWORD: ${HISTORY_PASSWORD:?run deploy/make-env.sh}
    volumes: [history:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, -q, -h, 127.0.0.1, -U, mailprint]
      interval: 10s

  history:
    <<: *service
    command: [history]
    environment:
      <<: *settings
      MAILPRINT_HISTORY: ${MAILPRINT_HISTORY:-${MAILPRINT_RETENTION:-72h}}
      MAILPRINT_HISTORY_URL: postgresql://mailprint:${HISTORY_PASSWORD:?run deploy/make-env.sh}@postgres:5432/mailprint

  webhooks:
    <<: *service
    command: [webhooks]

  ingest:
    <<: *service
    command: [ingest]
    deploy:
      replicas: ${INGESTS:-2}

  anchor:
    <<: *service
    command: [anchor]
    volumes: [index:/var/cache/mailprint]

  matcher:
    <<: *service
    command: [matcher]
    volumes: [index:/var/cache/mailprint] # one copy of the index in memory serves them all
    deploy:
      replicas: ${MATCHERS:-2}

  console:
    <<: *service
    command: [console]
    environment:
      <<: *settings
      MAILPRINT_CONSOLE_TOKEN: ${CONSOLE_TOKEN:?run deploy/make-env.sh}
      MAILPRINT_BROKER_ADMIN_URL: http://mailprint-admin:${BROKER_ADMIN_PASSWORD:?run deploy/make-env.sh}@rabbitmq:15672
      MAILPRINT_TLS_HOST: 0.0.0.0
      MAILPRINT_TLS_CERTIFICATE: /var/lib/mailprint-tls/server.pem
      MAILPRINT_TLS_KEY: /var/lib/mailprint-tls/server.key
      MAILPRINT_PUBLIC_CA_FILE: /var/lib/mailprint-tls/ca.pem
      MAILPRINT_PUBLIC_AMQP_URL: amqps://${PUBLIC_NAME:-${LISTEN_ADDRESS:-127.0.0.1}}:5671/%2F
      MAILPRINT_PUBLIC_CONSOLE_URL: https://${PUBLIC_NAME:-${LISTEN_ADDRESS:-127.0.0.1}}:8443
    ports: ["127.0.0.1:8080:8080", "${LISTEN_ADDRESS:-127.0.0.1}:8443:8443"]
    volumes: ["tls:/var/lib/mailprint-tls:ro"]

  prometheus:
    image: prom/prometheus:v3.5.0
    user: nobody
    restart: unless-stopped
    volumes:
      - metrics:/prometheus
      - ./deploy/prometheus:/etc/prometheus:ro
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]
      interval: 15s

  grafana:
    image: grafana/grafana:12.1.0
    user: "472"
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/make-env.sh}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/mailprint.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./deploy/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/datasources:/etc/grafana/provisioning/datasources:ro
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 15s

volumes:
  broker:
  store:
  history:
  index:
  metrics:
  grafana:
  tls:
