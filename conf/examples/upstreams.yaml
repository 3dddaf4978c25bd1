# The ways to reach a metastore or a REST catalog.
x-local: &local {warehouse: "file:///srv/hive"}

catalogs:
  kerberized:
    connection:
      type: hive
      uri: thrift://hms1:9083,thrift://hms2:9083
      lock-timeout: 10s
      max-concurrency: 16
      auth:
        type: kerberos
        <<: &identity
          principal: icebroker@EXAMPLE.COM
          keytab: /etc/icebroker/icebroker.keytab
          krb5-conf: /etc/krb5.conf
        service-principal: hive/_HOST@EXAMPLE.COM
        protection: privacy
    storage:
      warehouse: hdfs://cluster/warehouse
      hdfs:
        name-services: {cluster: ["nn1:8020", "nn2:8020"]}
        use-datanode-hostname: true
        kerberos: {<<: *identity, service-principal: nn/_HOST@EXAMPLE.COM}
  from-site-files:
    connection: {type: hive, hive-site: /etc/hive/conf/hive-site.xml, act-as: hive, lock-free: true}
    storage:
      warehouse: hdfs://cluster/apps/hive
      hdfs: {conf-dir: /etc/hadoop/conf, user: hive}
  mutual-tls:
    connection:
      type: hive
      uri: thrift://hms.example.com:9083
      transport: buffered
      auth: {type: plain, user: broker, password: "${HMS_PASSWORD}"}
      tls:
        ca: ${file:ca.pem}
        certificate: ${file:client.pem}
        key: ${file:client-key.pem}
        server-name: metastore.internal
    storage: *local
  directories:
    connection: {type: hadoop, read-only: true}
    storage: {warehouse: "file:///srv/hadoop"}

  polaris:
    connection:
      type: rest
      uri: https://polaris.example.com/api/catalog
      remote-catalog: prod
      auth:
        type: oauth2
        client-id: broker
        client-secret: ${POLARIS_SECRET}
        token-uri: https://login.example.com/token
        audience: https://polaris.example.com
        scopes: ["PRINCIPAL_ROLE:ALL"]
      reader-auth: {type: bearer, token: "${POLARIS_READER_TOKEN}"}
      headers: {Polaris-Realm: prod}
      proxy: {uri: "http://proxy:3128", user: broker, password: "${PROXY_PASSWORD}"}
    storage:
      vending: {provider: relay}
  glue:
    connection:
      type: rest
      uri: https://glue.eu-west-1.amazonaws.com/iceberg
      prefix: catalogs/111122223333
      auth:
        type: sigv4
        signing-region: eu-west-1
        signing-name: glue
        access-key-id: ${AWS_KEY}
        secret-access-key: ${AWS_SECRET}
        role-arn: arn:aws:iam::111122223333:role/glue
        role-session-name: broker
        external-id: agreed-with-the-account-owner
        session-policy: '{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "glue:Get*", "Resource": "*"}]}'
        sts-endpoint: https://sts.eu-west-1.amazonaws.com
  biglake:
    connection:
      type: rest
      uri: https://biglake.googleapis.com/iceberg/v1/restcatalog
      remote-catalog: gs://lake
      auth: {type: google, service-account-key: "${file:google.json}"}
