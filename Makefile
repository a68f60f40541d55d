PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c requirements/pins.txt

.PHONY: demo test test-peers check manual evaluate fuzz soak

demo: .venv/.demo
	$(BIN)/offhook demo

test: .venv/.test
	$(BIN)/pytest -q -n auto --dist worksteal -m "not peers"

# Against real peers and models. A test skips, and says why, if its program is not installed.
test-peers: .venv/.peers
	$(BIN)/pytest -q -n 3 --dist worksteal -m "peers and not alone" -rsfE
	$(BIN)/pytest -q -m alone -rsfER

check: .venv/.peers manual
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Into site/. A broken link, or a page that mkdocs.yml leaves out, fails it.
manual: .venv/.peers
	$(BIN)/mkdocs build

evaluate: .venv/.test
	$(BIN)/python -m evaluation report

soak: .venv/.peers
	OFFHOOK_SOAK=1 $(BIN)/pytest -s --timeout 0 tests/cluster

fuzz: .venv/.test
	$(INSTALL) atheris
	$(BIN)/python -m tests.fuzz 600

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Where the SIP stack has no wheel, the demo still runs, over a leg that needs no extra.
.venv/.demo: pyproject.toml requirements/pins.txt | $(BIN)/python
	$(INSTALL) -e ".[phone]" || $(INSTALL) -e .
	@touch $@

.venv/.test: .venv/.demo requirements/test.txt
	$(INSTALL) -r requirements/test.txt
	@touch $@

.venv/.peers: .venv/.test requirements/peers.txt
	$(INSTALL) -r requirements/peers.txt
	@touch $@
