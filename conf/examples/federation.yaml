# A native catalog, a Hive Metastore and a REST catalog, under one set of grants and one namespace tree.
owner: platform

server:
  root-secret: ${ROOT_SECRET}

principals:
  etl: {secret: "${ETL_SECRET}", roles: [engineers]}
  trino: {secret: "${TRINO_SECRET}", acts-for: [analysts]}
  ann: {roles: [analysts]}

x-minio: &minio
  endpoint: https://minio.example.com
  internal-endpoint: http://minio:9000
  region: us-east-1
  path-style-access: true
  access-key-id: ${S3_KEY}
  secret-access-key: ${S3_SECRET}
  vending: {provider: sts, lifetime: 30m}

catalogs:
  lake:
    properties: {team: platform}
    storage:
      <<: *minio
      warehouse: s3://lake/main
    roles:
      writers: &writers
        members: [engineers]
        grants:
          - privileges: [CATALOG_MANAGE_CONTENT]
      readers:
        members: [analysts]
        grants:
          - {namespace: [sales], table: orders, privileges: [TABLE_READ_DATA]}
          - {namespace: [sales], view: recent_orders, privileges: [VIEW_READ_PROPERTIES]}
          - {namespace: [sales], policy: compaction, privileges: [POLICY_READ]}
          - {namespace: [public, eu], privileges: [TABLE_READ_DATA, VIEW_READ_PROPERTIES]}
  legacy:
    keep-dropped: 30d
    protected:
      - {namespace: finance, table: ledger}
      - {namespace: finance, view: balances}
    connection: {type: hive, uri: "thrift://hms:9083", timeout: 30s}
    storage:
      <<: *minio
      warehouse: s3://old/warehouse
      allowed-locations: [s3://old/external]
    plain-tables: {metadata-location: s3://old/warehouse/_icebroker, max-age: 30s}
    roles:
      writers: *writers
  partner:
    connection:
      type: rest
      uri: https://catalog.example.com/api/catalog
      remote-catalog: prod
      read-only: true
      auth: {type: oauth2, client-id: broker, client-secret: "${PARTNER_SECRET}"}
  all:
    scan-planning: server
    mounts:
      hive: {catalog: legacy}
      partner: {catalog: partner}
      sales: {catalog: lake, namespace: [sales]}
