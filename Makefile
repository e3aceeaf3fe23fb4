# Each target installs what it lacks, and says so first: see scripts/need.

export PATH := $(CURDIR)/.tools/go/bin:$(PATH)
# Through env, since make itself looks for programs on the PATH that it started with.
GO := env go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)

FAULTS ?= 40
FUZZTIME ?= 3m
SEED ?= $(shell date +%s)

.PHONY: run build dist test test-engines chaos bench soak screenshots fuzz

run: build
	@scripts/need bash postgresql
	bin/taierd serve --config configs/taierd.yaml

build:
	@scripts/need go
	CGO_ENABLED=0 $(GO) build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/taierd ./cmd/taierd

dist: build
	@scripts/need dpkg
	scripts/dist bin/taierd $(VERSION) dist

# -count=1: the test cache cannot see the programs that tests start.
# -parallel 4: they mostly wait for those programs, so one for each core leaves a small machine idle.
test:
	@scripts/need go bash gcc postgresql zookeeper promtool chromium
	CGO_ENABLED=1 $(GO) test -race -count=1 -parallel 4 -timeout 20m ./...

test-engines:
	@scripts/need go postgresql zookeeper mariadb spark seaweedfs pgbouncer gcc git bash systemd dpkg setcap podman registry kubernetes
	@scripts/need chromium nginx oidc-provider airflow
	CGO_ENABLED=0 $(GO) test -tags engines -count=1 -timeout 30m -run '^TestEngine' ./test/e2e ./test/scenario ./internal/forecast

chaos:
	@scripts/need go postgresql zookeeper gcc podman
	$(GO) test -tags engines -count=1 -timeout 0 -v -run '^TestEngineChaos$$' ./test/e2e -faults $(FAULTS) -seed $(SEED)

bench: build
	@scripts/need postgresql zookeeper chromium mariadb kubernetes
	$(GO) -C bench run .
	$(GO) test -tags engines -timeout 0 -run '^$$' -bench . -skip Lateness -benchtime 3x ./test/e2e
	$(GO) test -timeout 0 -run '^$$' -bench Lateness -benchtime 1x -v ./test/e2e

soak: build
	@scripts/need postgresql
	$(GO) -C bench run . -only soak

screenshots:
	@scripts/need go postgresql chromium
	mkdir -p bin/screenshots
	$(GO) test -tags engines -count=1 -run '^TestEngineConsoleOnABadNight$$' ./test/scenario \
		-nights 7 -domains 40 -screenshots '$(CURDIR)/bin/screenshots'
	cp bin/screenshots/day.png docs/console.png

fuzz:
	@scripts/need go
	scripts/fuzz $(FUZZTIME) $(GO)
