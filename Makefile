PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
CPU_TORCH := torch==2.13.0+cpu

.PHONY: demo test install install-dev servers model

demo: install
	$(BIN)/er match data/bank.csv data/notes.csv

# Tests often wait for a browser or a server, so three workers keep two cores busy.
test: install-dev servers
	OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 3 --dist loadfile

# The tests drive a real browser and start a real PostgreSQL.
servers:
	@missing=""; \
	command -v chromium >/dev/null || missing="chromium"; \
	command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || missing="$$missing postgresql"; \
	if [ -n "$$missing" ]; then \
		command -v apt-get >/dev/null || { echo "Install these, and put them on PATH: $$missing" >&2; exit 1; }; \
		$(SUDO) apt-get update && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install --yes $$missing; \
	fi

model: install-dev
	$(BIN)/python -m er.build

install: .venv/installed
install-dev: .venv/installed-dev

# On Linux the default PyTorch brings gigabytes of CUDA, which only a machine with an NVIDIA GPU can use.
.venv/created:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip
	if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		$(BIN)/pip install --quiet '$(CPU_TORCH)' 2>/dev/null || \
		$(BIN)/pip install --quiet '$(CPU_TORCH)' --index-url https://download.pytorch.org/whl/cpu; \
	fi
	touch $@

.venv/installed: .venv/created pyproject.toml
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/created pyproject.toml
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
