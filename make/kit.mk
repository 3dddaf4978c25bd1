.PHONY: kit

# Iceberg's compatibility kit on every backend. CI leaves out Glue and MariaDB.
kit:
	go test -tags integration -count=1 -timeout 1h -v -run '^TestIntegrationCompatibilityKit$$' ./cmd/icebroker/e2e -args -every-backend
