# One of several replicas, with outside identities, a policy agent and a second realm.
revision: "2"

server:
  listen: 0.0.0.0:8443
  public-url: https://broker.example.com
  tls: {certificate: /etc/icebroker/cert.pem, key: /etc/icebroker/key.pem}
  data-dir: /var/lib/icebroker
  store: postgres://icebroker:${DATABASE_PASSWORD}@postgres/icebroker
  redis: redis://redis:6379
  root-secret: ${file:/run/secrets/root}
  secret-key: ${file:/run/secrets/secret-key}
  previous-secret-keys: ["${file:/run/secrets/old-secret-key}"]
  file-roots: [/srv/lake]
  metrics-listen: 127.0.0.1:9090
  otlp-endpoint: http://collector:4318
  audit-log: /var/log/icebroker/audit.log
  history-days: 400
  trusted-proxies: [10.0.0.0/8]
  log-level: warn
  memory: 8GiB
  cache-size: 2GiB
  token-lifetime: 30m
  max-requests: 8192
  shutdown-delay: 5s

oidc:
  corp:
    issuer: https://login.example.com/realms/corp
    audience: icebroker
    principal-claim: preferred_username
    roles-claim: realm_access.roles
    roles: {platform: [service_admin]}
    principals: {svc-etl: etl}
    client-id: icebroker-console
    client-secret: ${CONSOLE_SECRET}
    scopes: [profile]
    tls: &private {ca: "${file:corp-ca.pem}"}
  pods:
    issuer: https://kubernetes.default.svc.cluster.local
    audience: icebroker
    in-cluster: true
    principals: {"system:serviceaccount:jobs:spark": etl}
  edge:
    issuer: https://edge.example.com
    audience: icebroker
    keys: '{"keys": [{"kty": "OKP", "crv": "Ed25519", "x": "CQBcxVhUEQBr-1BsPM7cyPrwqI9AbExZy_bX2J5Osfg"}]}'

reviewers: [ci]
strand-tables: [lake.scratch]

opa:
  url: https://opa.example.com/v1/data/icebroker/allowed
  mode: additional
  token: ${OPA_TOKEN}
  timeout: 2s
  tls: *private

principals:
  etl: {}

realms:
  tenant-b:
    root-secret: ${TENANT_B_ROOT_SECRET}
    catalogs:
      lake:
        storage: {warehouse: "file:///srv/tenant-b"}
