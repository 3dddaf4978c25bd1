# The catalogs of the tests of who owns a file. The tests put a `server` section before this text.
principals:
  etl: {secret: etl-secret-for-tests, roles: [engineers]}
  team: {secret: team-secret-for-tests, roles: [teams]}
  writer: {secret: writer-secret-for-tests, roles: [writers]}

catalogs:
  lake:
    keep-dropped: 0s
    connection: &metastore {type: hive, uri: "${METASTORE}", timeout: 2m}
    storage: &vending
      <<: &minio
        endpoint: ${S3_ENDPOINT}
        region: us-east-1
        path-style-access: true
        access-key-id: ${S3_KEY}
        secret-access-key: ${S3_SECRET}
      warehouse: s3://warehouse/lake
      vending: {provider: sts}
    roles: &roles
      engineers: &engineers
        members: [engineers]
        grants: [{privileges: [CATALOG_MANAGE_CONTENT]}]
      teams:
        members: [teams]
        grants:
          - {namespace: [swap], privileges: [CATALOG_MANAGE_CONTENT]}
          - {namespace: [history], privileges: [CATALOG_MANAGE_CONTENT]}
          - {namespace: [upkeep], privileges: [CATALOG_MANAGE_CONTENT]}
      writers:
        members: [writers]
        grants:
          - {namespace: [grab], table: mine, privileges: [TABLE_WRITE_DATA, TABLE_WRITE_PROPERTIES]}
          - {namespace: [grab_top], table: mine, privileges: [TABLE_WRITE_DATA, TABLE_WRITE_PROPERTIES]}
          - {namespace: [sharing], table: mine, privileges: [TABLE_READ_DATA]}
          - {namespace: [forgery], table: mine, privileges: [TABLE_WRITE_DATA]}
  twin: {keep-dropped: 0s, connection: *metastore, storage: *vending, roles: *roles}
  copies:
    keep-dropped: 0s
    storage: &copies {<<: *vending, warehouse: "s3://warehouse/copies", allowed-locations: ["s3://warehouse/lake"]}
    roles: {engineers: *engineers}
  unvended:
    keep-dropped: 0s
    connection: *metastore
    storage: {<<: *minio, warehouse: "s3://warehouse/unvended"}
    roles: {engineers: *engineers}

realms:
  tenant:
    root-secret: ${ROOT_SECRET}
    catalogs:
      copies: {keep-dropped: 0s, storage: {<<: *copies, warehouse: "s3://warehouse/tenant"}}
