.PHONY: bench-planning

# Times scan plans in Java and PyIceberg, made by the client and by the broker, on MinIO.
bench-planning:
	go test -tags integration -run '^$$' -bench '^BenchmarkPlanning' -benchtime 1x -timeout 20m -v ./cmd/icebroker/e2e
