PYTHON ?= python3
BIN := .venv/bin
CPU_TORCH := torch==2.13.0+cpu

.PHONY: demo test install install-dev model

demo: install
	$(BIN)/er match data/bank.csv data/notes.csv

test: install-dev
	$(BIN)/pytest

model: install-dev
	$(BIN)/python -m er.learning.build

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
