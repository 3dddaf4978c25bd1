# Runs of the history and of events that are too long for CI.

.PHONY: bench-history soak-history faults-events

HISTORY_TEST = go test -tags integration -count=1 -timeout 30m -v

# What the history costs a load and a commit, and a search in 10 million records. It needs about 3 GB of disk.
bench-history:
	$(HISTORY_TEST) -run '^$$' -bench 'Cost|Search' -benchtime 100x ./broker/history

soak-history:
	$(HISTORY_TEST) -run '^TestSoakRetention$$' ./broker/history

faults-events:
	ICEBROKER_EVENT_KILLS=60 $(HISTORY_TEST) -run '^TestIntegrationEventsArriveInOrderUnderKills$$|^TestSoakEventsOnMongoDB$$' ./cmd/icebroker/replicatest
