.PHONY: bench bench-hive bench-inventory bench-baseline bench-plain bench-move

# Times the broker, its peers and a bare server on loopback. BENCH takes icebench's flags: make bench BENCH='-groups load,commit'
bench:
	CGO_ENABLED=0 go build -o bin/ ./cmd/icebroker ./cmd/icebench
	bin/icebench -broker bin/icebroker $(BENCH)

# Lists and surveys 25,000 and 50,000 tables of a real metastore.
bench-hive:
	go test -tags integration -run '^$$' -bench ManyTables -benchtime 1x -timeout 60m ./backends/hive

# Takes the inventory of 50,000 tables of a real metastore, twice.
bench-inventory:
	$(MAKE) bench BENCH='-groups inventory $(BENCH)'

# Compares loads, commits and creates with those of another commit, by default release 0.1.0.
BASELINE ?= 5163ae8
bench-baseline:
	rm -rf bin/.baseline && mkdir -p bin/.baseline
	git archive $(BASELINE) | tar -x -C bin/.baseline
	cd bin/.baseline && CGO_ENABLED=0 go build -buildvcs=false -o ../icebroker-baseline ./cmd/icebroker
	rm -rf bin/.baseline
	$(MAKE) bench BENCH='-groups baseline -baseline bin/icebroker-baseline -rounds 30 $(BENCH)'

# Loads plain Hive tables of 10,000 and 100,000 files from MinIO, and compares a first load with Spark's snapshot procedure.
bench-plain:
	$(MAKE) bench BENCH='-groups plain $(BENCH)'
	go test -tags integration -run '^$$' -bench PlainTable -benchtime 1x -timeout 60m ./cmd/icebroker/e2e

# Times undrops, moves of 10,000 tables, commits during a move and loads through a forward.
bench-move:
	$(MAKE) bench BENCH='-groups move $(BENCH)'
