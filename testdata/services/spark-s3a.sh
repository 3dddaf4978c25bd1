# Hadoop's S3 file system, with which Spark reads and writes tables that are not Iceberg's.
maven
