groups:
  - name: icebroker
    rules:
      - alert: IcebrokerDown
        expr: absent(icebroker_store_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica of icebroker is being scraped."
          runbook_url: docs/runbook.md#icebrokerdown
      - alert: IcebrokerStoreDown
        expr: icebroker_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store."
          runbook_url: docs/runbook.md#icebrokerstoredown
      - alert: IcebrokerRequestsFailing
        expr: |-
          sum by (realm, catalog) (rate(icebroker_request_seconds_count{outcome="failed"}[5m]))
            / sum by (realm, catalog) (rate(icebroker_request_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of the requests to catalog {{ $labels.catalog }} fail."
          runbook_url: docs/runbook.md#icebrokerrequestsfailing
      - alert: IcebrokerUpstreamDown
        expr: icebroker_upstream_breaker_open == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The upstream of catalog {{ $labels.catalog }} does not answer."
          runbook_url: docs/runbook.md#icebrokerupstreamdown
      - alert: IcebrokerCommitOutcomeUnknown
        expr: increase(icebroker_commits_unknown_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A writer was not told whether its commit was applied."
          runbook_url: docs/runbook.md#icebrokercommitoutcomeunknown
      - alert: IcebrokerMintsFailing
        expr: increase(icebroker_mint_failures_total[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Engines get no storage credentials from {{ $labels.instance }}."
          runbook_url: docs/runbook.md#icebrokermintsfailing
      - alert: IcebrokerConfigRejected
        expr: icebroker_config_unapplied{reason="rejected"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has rejected its changed configuration."
          runbook_url: docs/runbook.md#icebrokerconfigrejected
      - alert: IcebrokerConfigNotInForce
        expr: icebroker_config_unapplied{reason!="rejected"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The file of {{ $labels.instance }} is not in force ({{ $labels.reason }})."
          runbook_url: docs/runbook.md#icebrokerconfignotinforce
      - alert: IcebrokerJobsFailing
        expr: max by (kind) (icebroker_jobs_failing) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Background jobs of the kind {{ $labels.kind }} keep failing."
          runbook_url: docs/runbook.md#icebrokerjobsfailing
      - alert: IcebrokerJobsSetAside
        expr: max by (kind) (icebroker_jobs_set_aside) > 0
        labels: {severity: warning}
        annotations:
          summary: "Background jobs of the kind {{ $labels.kind }} are set aside."
          runbook_url: docs/runbook.md#icebrokerjobssetaside
      - alert: IcebrokerJobsGivenUp
        expr: sum by (kind) (increase(icebroker_jobs_given_up_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A background job of the kind {{ $labels.kind }} was given up."
          runbook_url: docs/runbook.md#icebrokerjobsgivenup
      - alert: IcebrokerInventoryStale
        expr: min by (realm, catalog) (icebroker_inventory_age_seconds) > 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The inventory of catalog {{ $labels.catalog }} is over an hour old."
          runbook_url: docs/runbook.md#icebrokerinventorystale
      - alert: IcebrokerSinkBehind
        expr: max by (realm, sink) (icebroker_events_delay_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Events have waited over ten minutes for the sink {{ $labels.sink }}."
          runbook_url: docs/runbook.md#icebrokersinkbehind
      - alert: IcebrokerEventsLost
        expr: max by (realm, sink) (increase(icebroker_events_lost_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "The backlog of the sink {{ $labels.sink }} is full, and events are lost."
          runbook_url: docs/runbook.md#icebrokereventslost
      - alert: IcebrokerCertificateExpiring
        expr: icebroker_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within a week."
          runbook_url: docs/runbook.md#icebrokercertificateexpiring
