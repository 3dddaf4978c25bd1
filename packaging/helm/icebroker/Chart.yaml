apiVersion: v2
name: icebroker
description: One Iceberg REST endpoint in front of Hive Metastores, REST catalogs and a native catalog
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
