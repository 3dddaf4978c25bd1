# A team's own file, for `icebroker apply`. It adds a role to a catalog that another owner declares.
owner: marketing

principals:
  campaigns: {secret: "${CAMPAIGNS_SECRET}", previous-secret: "${OLD_CAMPAIGNS_SECRET}", roles: [marketers]}

catalogs:
  lake:
    roles:
      campaign-writers:
        members: [marketers]
        grants:
          - {namespace: [campaigns], privileges: [CATALOG_MANAGE_CONTENT]}
