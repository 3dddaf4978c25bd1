# Storage in each cloud.
catalogs:
  aws:
    storage:
      warehouse: s3://lake/main
      region: eu-west-1
      kms-key: arn:aws:kms:eu-west-1:111122223333:key/new
      allowed-kms-keys: ["arn:aws:kms:eu-west-1:111122223333:key/old"]
      notes: {storageName: main}
      vending:
        provider: sts
        role-arn: arn:aws:iam::111122223333:role/lake
        external-id: agreed-with-the-bucket-owner
        endpoint: https://sts.eu-west-1.amazonaws.com
    more-storage:
      - allowed-locations: [gs://archive/iceberg]
        project-id: archive
        service-account-key: ${file:google.json}
        service-account: lake@archive.iam.gserviceaccount.com
        vending: {provider: gcs}
    namespaces:
      - {namespace: [sales], locations: [s3://lake/main/sales]}
      - namespace: [hr]
        storage:
          warehouse: s3://hr/tables
          endpoint: https://objects.example.com
          tls: {ca: "${file:ca.pem}"}
          access-key-id: ${HR_KEY}
          secret-access-key: ${HR_SECRET}
          vending: {provider: sign}
  azure:
    storage:
      warehouse: abfss://lake@account.dfs.core.usgovcloudapi.net/main
      authority-host: https://login.microsoftonline.us
      tenant-id: ${AZURE_TENANT}
      client-id: ${AZURE_CLIENT}
      client-secret: ${AZURE_SECRET}
      vending: {provider: azure}
  azure-key:
    storage:
      warehouse: abfss://lake@other.dfs.core.windows.net/main
      account-key: ${AZURE_ACCOUNT_KEY}
      vending: {provider: none}
  cloudflare:
    storage:
      warehouse: s3://lake/r2
      access-key-id: ${R2_KEY}
      secret-access-key: ${R2_SECRET}
      vending: {provider: r2, account-id: "${CLOUDFLARE_ACCOUNT}", jurisdiction: eu, api-token: unused}
  alibaba:
    storage:
      warehouse: oss://lake/main
      region: cn-hangzhou
      access-key-id: ${OSS_KEY}
      secret-access-key: ${OSS_SECRET}
      vending: {provider: oss, role-arn: "acs:ram::1234567890:role/lake"}
  gcs-emulator:
    storage: {warehouse: "gs://lake/main", endpoint: "http://127.0.0.1:4443", anonymous: true, vending: {provider: none}}
