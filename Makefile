PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo demo-kubernetes test unit lint schema faults differential hosts matrix bench tools

demo: .venv/installed
	@$(BIN)/python -m harness.tools demo
	$(BIN)/auditor run examples/atlas.yaml --expect envelope=missing --expect direct=enforced --pull $(if $(SHARED_HOST),--shared-host) $(ARGS)

ON_A_CLUSTER := PATH="$(CURDIR)/.tools/bin:$$PATH" $(BIN)/auditor run examples/kubernetes/web.yaml --private-cluster --prove

# The first run must lose a limit, which is status 2. The second, with the kubelet's defaults, must not.
demo-kubernetes: .venv/installed
	@$(BIN)/python -m harness.tools demo-kubernetes
	$(ON_A_CLUSTER) --kubelet-config examples/kubelet/no-cpu-quota.yaml; test $$? = 2
	$(ON_A_CLUSTER)

test: lint tools
	$(BIN)/pytest -n 2

unit: lint
	$(BIN)/pytest -n 2 -m "not system"

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

schema: .venv/installed
	$(BIN)/python -m harness.schema
	$(BIN)/python -m harness.findings_page

faults differential hosts matrix bench: tools
	$(BIN)/python -m harness.$@ $(ARGS)

tools: .venv/installed-dev
	@$(BIN)/python -m harness.tools test

$(BIN)/pip:
	@PYTHON="$(PYTHON)" sh harness/make-venv.sh

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	@touch $@ .venv/installed
