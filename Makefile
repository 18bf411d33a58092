PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
CPU_TORCH := torch==2.13.0+cpu

.PHONY: demo test install install-dev packages-dev servers model

demo: install
	$(BIN)/er match data/bank.csv data/notes.csv

# Tests often wait for a browser or a server, so three workers keep two cores busy.
# They start er some hundred times, so it is compiled first, even where Python is told to write no byte-code.
test: install-dev servers
	$(BIN)/python -m compileall -q er
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

# The tests drive a real browser and start a real PostgreSQL.
servers:
	@missing=""; \
	command -v chromium-headless-shell >/dev/null || command -v chromium >/dev/null || missing="chromium-headless-shell"; \
	command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || missing="$$missing postgresql"; \
	if [ -n "$$missing" ]; then \
		command -v apt-get >/dev/null || { echo "Install these, and put them on PATH: $$missing" >&2; exit 1; }; \
		$(SUDO) apt-get update || exit 1; \
		apt-cache show chromium-headless-shell >/dev/null 2>&1 || missing=$$(echo $$missing | sed s/-headless-shell//); \
		$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install --yes $$missing; \
	fi

model: install-dev
	$(BIN)/python -m er.build

install: .venv/installed.compiled
install-dev: .venv/installed-dev.compiled
packages-dev: .venv/installed-dev

# pip would compile the packages on one core. Like pip, this passes over files that do not compile.
%.compiled: %
	$(BIN)/python -W ignore -m compileall -qq -j 0 -x /tests/ .venv/lib er || true
	touch $@

# On Linux the default PyTorch brings gigabytes of CUDA, which only a machine with an NVIDIA GPU can use.
.venv/created:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip
	if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		$(BIN)/pip install --quiet --no-compile '$(CPU_TORCH)' 2>/dev/null || \
		$(BIN)/pip install --quiet --no-compile '$(CPU_TORCH)' --index-url https://download.pytorch.org/whl/cpu; \
	fi
	touch $@

.venv/installed: .venv/created pyproject.toml
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

.venv/installed-dev: .venv/created pyproject.toml
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@ .venv/installed
