export CGO_ENABLED := 0
export PATH := $(PATH):$(CURDIR)/.tools/duckdb/bin:$(CURDIR)/.tools/golangci-lint/bin

.PHONY: build dist test race fuzz lint cross docs bench soak tools

build: ## bin/culvert and bin/culvert-agent, which is copied to many hosts and so has no debug tables
	go build -trimpath -o bin/ ./cmd/culvert
	go build -trimpath -ldflags="-s -w" -o bin/ ./cmd/culvert-agent

dist: ## archives, Debian packages and checksums in dist/; docs/install.md lists its variables
	scripts/dist

test: tools ## every test, after installing the programs that they need
	go test -timeout 25m ./...
	GODEBUG=cpu.avx2=off go test -count=1 ./internal/format/delimited ./internal/format/jsonl ./internal/format/scalar

# Arrow casts a Parquet page of only nulls, which does no harm but trips the check of pointers. SQLite is
# translated C, which the detector would slow many times over.
RACE_FLAGS := -race -gcflags=github.com/apache/arrow-go/...=-d=checkptr=0 -gcflags=modernc.org/...=-race=false

race: tools ## the tests, and the programs that they start, under the race detector, which needs a C compiler
	CGO_ENABLED=1 GOFLAGS='$(RACE_FLAGS)' go test -timeout 3h ./...

fuzz: ## each fuzz target for ten minutes; FUZZ='30s 2 hocon' sets the time, how many at once, and which
	scripts/fuzz $(FUZZ)

lint:
	@scripts/install-tool golangci-lint golangci-lint=2
	golangci-lint run ./...

cross: ## the product builds for every system that it ships on
	for os in linux darwin windows; do GOOS=$$os go build -o /dev/null ./cmd/... || exit 1; done

docs: ## rewrite the generated pages, and add new names to e2e/testdata/promises.txt
	go test ./e2e -run 'TestGeneratedPagesAreCurrent|TestNoPromisedNameDisappears' -update

bench: build tools ## time culvert beside its peers; pass flags in BENCH
	@scripts/install-servers --bench
	go run ./bench $(BENCH)

soak: build tools ## run jobs under seeded faults and compare every row; pass flags in SOAK, as in '-faults 500 -seed 1'
	go run ./soak $(SOAK)

tools:
	@scripts/install-tool duckdb duckdb-cli=1.5
	@scripts/install-servers
