# Each target installs the tools that it lacks (see scripts/tool), or says what to run.

VERSIONS  = 13 14 15 16 17 18
PACKAGES  = ./...
TESTFLAGS =
BENCH     = .
PLATFORMS = windows/amd64 darwin/arm64 linux/386

MODULES = $(patsubst %/go.mod,%,$(shell find . \( -name '.?*' -o -name testdata \) -prune -o -name go.mod -print | sort))

# Go's test cache cannot see which server a test ran against.
GOTEST = go test -count=1

.PHONY: help demo test test-all compat bench lint tools test-tools

help:
	@echo 'make demo       tour the driver on a throwaway server, or on yours with DSN=...'
	@echo 'make test       test with the race detector on the newest server found, or PG_BINDIR'
	@echo 'make test-all   run the short tests on PostgreSQL $(VERSIONS)'
	@echo 'make compat     check against libpq 18 and other client libraries'
	@echo 'make bench      benchmark beside libpq, pgx and lib/pq; choose with BENCH=regexp'
	@echo 'make lint       run golangci-lint and go vet, and build for $(PLATFORMS)'
	@echo 'make tools      install all that the targets above need'
	@echo 'Narrow the tests with PACKAGES=./conn TESTFLAGS="-run Cancel -v".'

demo:
ifeq ($(origin DSN),command line)
	@go run ./cmd/pqwire demo --dsn '$(subst ','\'',$(value DSN))'
else
	@scripts/tool postgres >/dev/null
	@go run ./internal/cmd/withpg go run ./cmd/pqwire demo
endif

test: test-tools
	@bin=$$(scripts/tool postgres) && "$$bin/postgres" --version && \
		PG_BINDIR=$$bin $(GOTEST) -race $(TESTFLAGS) $(PACKAGES)

test-all: test-tools
	@failed=; for version in $(VERSIONS); do \
		bin=$$(scripts/tool postgres $$version) && "$$bin/postgres" --version && \
			PG_BINDIR=$$bin $(GOTEST) -short $(TESTFLAGS) $(PACKAGES) || failed="$$failed $$version"; \
	done; \
	[ -z "$$failed" ] || { echo "Failed on PostgreSQL$$failed" >&2; exit 1; }

compat: test-tools
	@for module in $(filter ./compat%,$(MODULES)); do \
		(cd $$module && "$(CURDIR)/scripts/with-libpq" $(GOTEST) $(TESTFLAGS) ./...) || exit 1; \
	done

# One package at a time, or the benchmarks would compete for the processor.
bench: test-tools
	@cd bench && ../scripts/with-libpq $(GOTEST) -p 1 -timeout 0 -run '^$$' -bench '$(BENCH)' -benchmem $(TESTFLAGS) ./...

lint:
	@linter=$$(scripts/tool golangci-lint) || exit 1; failed=; \
	for module in $(MODULES); do \
		echo "lint $$module"; \
		(cd $$module && "$(CURDIR)/scripts/with-libpq" sh -c 'go vet ./... && "$$0" run ./...' "$$linter") || failed="$$failed $$module"; \
	done; \
	for platform in $(PLATFORMS); do \
		echo "build $$platform"; \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build ./... || failed="$$failed $$platform"; \
	done; \
	[ -z "$$failed" ] || { echo "Failed:$$failed" >&2; exit 1; }

tools: test-tools
	@for version in $(VERSIONS); do scripts/tool postgres $$version || exit 1; done
	@scripts/tool libpq
	@scripts/tool golangci-lint

test-tools:
	@scripts/tool pgbouncer >/dev/null
	@scripts/tool kdc >/dev/null
