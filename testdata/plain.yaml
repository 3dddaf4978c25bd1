# The catalogs of the tests of plain tables. The tests put a `server` section before this text.
principals:
  etl: {secret: etl-secret-for-tests, roles: [engineers]}
  analyst: {secret: analyst-secret-for-tests, roles: [analysts]}

catalogs:
  old:
    connection: {type: hive, uri: "${METASTORE}", timeout: 2m, read-only: true}
    storage: &storage
      endpoint: ${S3_ENDPOINT}
      region: us-east-1
      path-style-access: true
      access-key-id: ${S3_KEY}
      secret-access-key: ${S3_SECRET}
      warehouse: s3://warehouse/old
      vending: {provider: sts}
    plain-tables: &plain {metadata-location: s3://warehouse/old/_icebroker}
    roles: &roles
      engineers:
        members: [engineers]
        grants: [{privileges: [CATALOG_MANAGE_CONTENT]}]
      analysts:
        members: [analysts]
        grants:
          - {namespace: [guarded], table: events, privileges: [TABLE_READ_DATA]}
          - {namespace: [guarded], table: alias, privileges: [TABLE_READ_DATA]}
          - {namespace: [converted], table: events, privileges: [TABLE_READ_DATA]}
  writable:
    connection: &metastore {type: hive, uri: "${METASTORE}", timeout: 2m}
    storage: *storage
    plain-tables: *plain
    roles: *roles
  signed:
    connection: *metastore
    storage: {<<: *storage, vending: {provider: sign}}
    plain-tables: *plain
    roles: *roles
  new:
    storage: {<<: *storage, warehouse: "s3://warehouse/new"}
    roles: *roles
