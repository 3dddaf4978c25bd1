# Two replicas with PostgreSQL, Redis, an S3 store and a Hive Metastore, for trying on one machine.
# docs/guides/run-replicas.md says how to start it.
name: icebroker

x-replica: &replica
  build: .
  environment:
    ROOT_SECRET: ${ROOT_SECRET:?set it in .env, as docs/guides/run-replicas.md shows}
    SECRET_KEY: ${SECRET_KEY:?set it in .env, as docs/guides/run-replicas.md shows}
    SERVICE_PASSWORD: ${SERVICE_PASSWORD:?set it in .env, as docs/guides/run-replicas.md shows}
  volumes:
    - ./conf/examples/compose.yaml:/etc/icebroker/icebroker.yaml:ro
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}
    minio: {condition: service_started}
    metastore: {condition: service_started}
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8181/readyz"]
    interval: 5s
  stop_grace_period: 2m
  restart: unless-stopped

services:
  replica-1:
    <<: *replica
    ports: ["127.0.0.1:8181:8181"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:8182:8181"]

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: icebroker
      POSTGRES_PASSWORD: ${SERVICE_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=icebroker]
      interval: 2s
      retries: 30

  redis:
    image: redis:8
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]

  # The build that the integration tests use. A folder in its data directory is a bucket.
  minio:
    build:
      dockerfile_inline: |
        FROM mambaorg/micromamba:2
        RUN micromamba install --yes --name base --channel conda-forge minio-server=2025.01.20.14.49.07
        USER root
        RUN mkdir -p /data/warehouse
    command: [/opt/conda/bin/minio, server, /data]
    environment:
      MINIO_ROOT_USER: icebroker
      MINIO_ROOT_PASSWORD: ${SERVICE_PASSWORD}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    volumes: ["minio:/data"]
    ports: ["127.0.0.1:9000:9000"]

  metastore:
    image: apache/hive:4.0.1
    environment:
      SERVICE_NAME: metastore
      SERVICE_OPTS: -Djavax.jdo.option.ConnectionURL=jdbc:derby:/opt/hive/data/warehouse/metastore_db;create=true
      HADOOP_CLASSPATH: /opt/hadoop/share/hadoop/tools/lib/*
      AWS_ACCESS_KEY_ID: icebroker
      AWS_SECRET_ACCESS_KEY: ${SERVICE_PASSWORD}
    configs:
      - {source: hadoop, target: /opt/hadoop/etc/hadoop/core-site.xml, mode: 0444}
    volumes: ["metastore:/opt/hive/data/warehouse"]
    ports: ["127.0.0.1:9083:9083"]
    depends_on: [minio]

configs:
  # The metastore makes a directory for each database and table, so it needs the bucket too.
  hadoop:
    content: |
      <configuration>
        <property><name>fs.s3.impl</name><value>org.apache.hadoop.fs.s3a.S3AFileSystem</value></property>
        <property><name>fs.s3a.endpoint</name><value>http://minio:9000</value></property>
        <property><name>fs.s3a.path.style.access</name><value>true</value></property>
        <property><name>fs.s3a.aws.credentials.provider</name><value>com.amazonaws.auth.EnvironmentVariableCredentialsProvider</value></property>
      </configuration>

volumes:
  postgres:
  minio:
  metastore:
