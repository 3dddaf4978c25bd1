.PHONY: bench bench-hive

# Times the broker, its peers and a bare server on loopback. BENCH takes icebench's flags: make bench BENCH='-groups load,commit'
bench:
	CGO_ENABLED=0 go build -o bin/ ./cmd/icebroker ./cmd/icebench
	bin/icebench -broker bin/icebroker $(BENCH)

# Lists and surveys 25,000 and 50,000 tables of a real metastore.
bench-hive:
	go test -tags integration -run '^$$' -bench ManyTables -benchtime 1x -timeout 60m ./backends/hive
