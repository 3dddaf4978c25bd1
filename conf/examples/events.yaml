# A broker that feeds other systems: its audit log is searched elsewhere, and its events go to a webhook and to Kafka.
server:
  audit-log: "-"
  disable-history: true

events:
  lineage:
    type: webhook
    url: https://hooks.example.com/ice
    secret: ${HOOK_SECRET}
    timeout: 5s
    catalogs: [lake]
    namespaces: [[sales], [hr, payroll]]
    types: [table.committed, table.schema-changed]
  bus:
    type: kafka
    brokers: ["kafka-1:9093", "kafka-2:9093"]
    topic: catalog-changes
    tls: {}
    sasl: {mechanism: scram-sha-512, user: icebroker, password: "${KAFKA_PASSWORD}"}
    max-backlog: 500000

catalogs:
  lake:
    storage: {warehouse: "file:///srv/lake"}
