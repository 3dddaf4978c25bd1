version: "2"

run:
  build-tags: [integration]

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, revive, unparam]
  settings:
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
        - name: package-comments
    # Imports run one way: cmd → broker → backends → policy → cache → internal; conf imports only internal.
    depguard:
      rules:
        broker:
          list-mode: lax
          files: ["${config-path}/broker/**", "!$test"]
          deny: [{pkg: icebroker/cmd}]
        backends:
          list-mode: lax
          files: ["${config-path}/backends/**", "!$test"]
          deny: [{pkg: icebroker/cmd}, {pkg: icebroker/broker}]
        policy:
          list-mode: lax
          files: ["${config-path}/policy/**", "!$test"]
          deny: [{pkg: icebroker/cmd}, {pkg: icebroker/broker}, {pkg: icebroker/backends}]
        cache:
          list-mode: lax
          files: ["${config-path}/cache/**", "!$test"]
          deny: [{pkg: icebroker/cmd}, {pkg: icebroker/broker}, {pkg: icebroker/backends}, {pkg: icebroker/policy}]
        internal:
          list-mode: lax
          files: ["${config-path}/internal/**", "!$test"]
          deny: [{pkg: icebroker/cmd}, {pkg: icebroker/broker}, {pkg: icebroker/backends}, {pkg: icebroker/policy}, {pkg: icebroker/cache}, {pkg: icebroker/conf}]
        conf:
          list-mode: lax
          files: ["${config-path}/conf/**", "!$test"]
          deny: [{pkg: icebroker/cmd}, {pkg: icebroker/broker}, {pkg: icebroker/backends}, {pkg: icebroker/policy}, {pkg: icebroker/cache}]
        # Within broker: server → console → api → inspect → admin → broker → history, jobs.
        broker-console:
          list-mode: lax
          files: ["${config-path}/broker/console/**", "!$test"]
          deny: [{pkg: icebroker/broker/server}]
        broker-api:
          list-mode: lax
          files: ["${config-path}/broker/api/**", "!$test"]
          deny: [{pkg: icebroker/broker/server}, {pkg: icebroker/broker/console}]
        broker-inspect:
          list-mode: lax
          files: ["${config-path}/broker/inspect/**", "!$test"]
          deny: [{pkg: icebroker/broker/server}, {pkg: icebroker/broker/console}, {pkg: icebroker/broker/api}]
        broker-admin-and-planning:
          list-mode: lax
          files: ["${config-path}/broker/admin/**", "${config-path}/broker/planning/**", "!$test"]
          deny: [{pkg: icebroker/broker/server}, {pkg: icebroker/broker/console}, {pkg: icebroker/broker/api}, {pkg: icebroker/broker/inspect}]
        broker-itself:
          list-mode: lax
          files: ["${config-path}/broker/*.go", "!$test"]
          allow: [icebroker/broker/admission, icebroker/broker/changes, icebroker/broker/events$, icebroker/broker/idempotency, icebroker/broker/history, icebroker/broker/jobs, icebroker/broker/moving, icebroker/broker/trash]
          deny: [{pkg: icebroker/broker/}]
        broker-history-and-jobs:
          list-mode: lax
          files: ["${config-path}/broker/admission/**", "${config-path}/broker/idempotency/**", "${config-path}/broker/history/**", "${config-path}/broker/jobs/**", "!$test"]
          deny: [{pkg: icebroker/broker}, {pkg: icebroker/backends}, {pkg: icebroker/policy}]
        # Only the registry knows the kinds of backend, and the contract knows none of its subpackages.
        drivers:
          list-mode: lax
          files: ["${config-path}/broker/**", "${config-path}/cmd/icebroker/**", "!$test"]
          allow: [icebroker/backends/registry, icebroker/backends/guard, icebroker/backends/attempts]
          deny: [{pkg: icebroker/backends/}]
        backends-itself:
          list-mode: lax
          files: ["${config-path}/backends/*.go", "!$test"]
          deny: [{pkg: icebroker/backends/}, {pkg: icebroker/policy}]
        policy-itself:
          list-mode: lax
          files: ["${config-path}/policy/*.go", "!$test"]
          allow: [icebroker/policy/directory, icebroker/policy/external, icebroker/policy/throttle]
          deny: [{pkg: icebroker/policy/}]
        beneath-policy:
          list-mode: lax
          files: ["${config-path}/policy/directory/**", "${config-path}/policy/external/**", "${config-path}/policy/throttle/**", "!$test"]
          deny: [{pkg: icebroker/policy}]
        # One JSON library.
        json:
          list-mode: lax
          files: ["${config-path}/**", "!**/brokertest/**", "!**/backendtest/**", "!**/testenv/**", "!**/icebench/**", "!$test"]
          deny: [{pkg: encoding/json}, {pkg: github.com/tidwall/gjson}]
  exclusions:
    presets: [std-error-handling]
    rules:
      # The option belongs to go-json-experiment/json, which staticcheck does not know.
      - linters: [staticcheck]
        text: "unknown `embed` tag option"

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
