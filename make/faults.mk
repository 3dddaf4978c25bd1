# Fault runs that are too long for CI, which runs the same tests with fewer operations.

.PHONY: faults-hive faults-glue faults-jdbc faults-rest faults-replicas

LONG_TEST = go test -tags integration -count=1 -timeout 2h -v

# 1,000 commits, to each kind of upstream, while a proxy cuts, delays and drops the traffic.
faults-hive faults-glue faults-jdbc faults-rest: faults-%:
	ICEBROKER_FAULT_RUNS=1000 $(LONG_TEST) -run '^TestIntegrationFaults$$' ./backends/$*

# The fault run of docs/testing.md. STORE is Postgres or MongoDB.
STORE ?= Postgres
faults-replicas:
	ICEBROKER_REPLICA_OPERATIONS=100000 $(LONG_TEST) -run 'TestIntegrationReplicasOn$(STORE)' ./cmd/icebroker/replicatest
