# No image is published. Build deploy/Dockerfile, and push it to a registry of yours.
image: logitd:0.1.0
imagePullSecrets: []

# logitd's own settings, for every model. They go into a ConfigMap, so put no secret here.
settings:
  kafka: kafka:9092
  redis: redis://redis:6379/0

# Settings that are read from Secrets, such as `redis_password: {name: redis, key: password}`.
secretSettings: {}
# Secrets to mount, each under /run/secrets/NAME, as for `kafka_ca_file: /run/secrets/kafka/ca.crt`.
secretFiles: []

# A model may override `settings`, `secretSettings`, `secretFiles`, `learner` and `server`.
models:
  - name: default

learner:
  replicas: 2 # one learns, and the others stand by
  resources:
    requests: {cpu: 500m, memory: 700Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []

server:
  image: "" # overrides `image`, to upgrade the servers before the learners
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 500Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  # Needs KEDA. Replicas beyond the partitions of the request topic would be idle.
  scaleOnLag:
    enabled: false
    maxReplicas: 6
    # Offsets are committed four times a second, so a server that keeps up has a lag too.
    requestsPerReplica: 20000
    authenticationRef: "" # a TriggerAuthentication, if Kafka wants TLS or SASL

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
