# The image that `make image` pushed, with its tag or digest.
image: ""
imagePullSecrets: []

# A Secret with the keys root-secret and secret-key, store-url with sharedStore, and redis-url with redis.
# The configuration can name any further key as ${file:/etc/icebroker/secrets/KEY}.
existingSecret: ""

# Without a shared store, one replica keeps SQLite on a volume. With one, which is PostgreSQL or MongoDB, no volume is used.
sharedStore: false
redis: false
replicas: 1
persistence:
  size: 10Gi
  storageClass: ""
  existingClaim: ""

# In place of the servers, run one pod that fills an empty store from a backup on its standard input.
restore: false

# The configuration file without its server section, as text or as a map. A change is applied without a restart.
config:

# Further keys of the server section. A change restarts the pods.
server: {}

# Either name a Secret of the type kubernetes.io/tls, or allow plain HTTP because an ingress or a mesh ends TLS.
tlsSecret: ""
allowPlainHTTP: false

# How long a stopping pod keeps serving, while the cluster stops sending it connections.
shutdownDelaySeconds: 10

# Annotations here, and podLabels, give the broker its cloud identity.
serviceAccount:
  create: true
  name: ""
  annotations: {}

service:
  type: ClusterIP
  port: 8181
  annotations: {}

ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

# A PodMonitor and a PrometheusRule for the Prometheus Operator, and a dashboard for Grafana's sidecar.
monitoring:
  enabled: false
  labels: {}
  # Where your copy of the runbook is.
  runbookURL: docs/runbook.md

# The server keeps within the memory limit. Without one, it would count on all of the node's.
resources:
  requests: {cpu: 250m}
  limits: {memory: 1Gi}
env: []
volumes: []
volumeMounts: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
