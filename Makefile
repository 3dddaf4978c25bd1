# Further targets live in make/*.mk.

.PHONY: test lint services integration

test:
	go test ./...

# The linter's cache holds file paths, so one shared with another checkout loses //nolint comments.
lint:
	GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" "$$(testdata/install golangci-lint)/env/bin/golangci-lint" run ./...

# Installs every pinned server and engine into $ICEBROKER_CACHE (default ~/.cache/icebroker).
services:
	testdata/install

# Runs the tests that need real servers. RUN and PACKAGES narrow it.
RUN ?= ^TestIntegration
# The longest package goes first, so that the others run beside it.
LONGEST = ./cmd/icebroker/e2e/
PACKAGES ?= $(LONGEST) $(filter-out $(LONGEST),$(sort $(dir $(shell grep -rl --include='*_test.go' '^func TestIntegration' .))))
integration: services
	go test -tags integration -count=1 -p 2 -timeout 60m -run '$(RUN)' $(PACKAGES)

-include make/*.mk
