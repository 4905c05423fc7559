export CGO_ENABLED := 0
LAB_PARTS ?= $(HOME)/.cache/builder-lab
IN_LAB = go test -c -tags lab -o bin/lab.test ./hack/lab && \
	unshare --net --mount --pid --fork --kill-child --mount-proc bin/lab.test -builder bin/builder -parts $(LAB_PARTS)

.PHONY: build demo test lint lab bench graph

build:
	go build -trimpath -o bin/builder ./cmd/builder

demo: build
	rm -rf out/demo
	go run ./hack/demo bin/builder out/demo

test:
	go test ./...

# Needs golangci-lint and shellcheck. A cache shared between checkouts would name another's files.
lint:
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go build ./...
	go vet -tags lab ./...
	GOLANGCI_LINT_CACHE=$(CURDIR)/bin/lint-cache golangci-lint run
	shellcheck -x .ci/run data/scripts/*.sh hack/lab/*.sh hack/lab/peers/*.sh

# Needs root; see docs/lab.md. RUN=TestName picks one test.
lab: build
	hack/lab/parts.sh $(LAB_PARTS)
	$(IN_LAB) -test.v -test.timeout 60m -test.run '$(RUN)'

# Needs root; see docs/performance.md. INPUT=Small and ROWS='pull|serve' narrow it.
bench: build
	hack/lab/bench-parts.sh $(LAB_PARTS)
	$(IN_LAB) -test.run '^$$' -test.benchtime 1x -test.bench '$(or $(INPUT),.)' -rows '$(ROWS)'

# Needs Graphviz.
graph: build
	bin/builder graph --dir docs > docs/graph.dot
	dot -Tsvg docs/graph.dot > docs/graph.svg
