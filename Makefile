SYSTEM_PYTHON ?= python3
PYTHON := .venv/bin/python
BENCHMARKS := $(basename $(notdir $(shell grep -l __main__ benchmarks/*.py)))

.PHONY: install demo test lint bench fuzz

install: .venv/installed

# The package alone, which needs no compiler.
.venv/bin/svgpcr: setup.py
	$(SYSTEM_PYTHON) -m venv .venv
	$(PYTHON) -m pip install --quiet --editable .
	touch $@

# histomicstk asks for GDAL and mapnik wheels that pip cannot find; the `macenko` extra holds
# the packages that it really imports.
.venv/installed: setup.py
	$(SYSTEM_PYTHON) -m venv .venv
	$(PYTHON) -m pip install --quiet --editable ".[macenko,dev]"
	$(PYTHON) -m pip install --quiet --no-deps histomicstk==1.4.0
	touch $@

demo: .venv/bin/svgpcr
	.venv/bin/svgpcr demo

test: install
	$(PYTHON) -m pytest

lint: install
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: install
	$(PYTHON) -m pip install --quiet onnx onnxruntime openvino
	set -e; for name in $(BENCHMARKS); do $(PYTHON) -m benchmarks.$$name; done

# Ten minutes for each parser.
fuzz: install
	$(PYTHON) -m pip install --quiet atheris
	set -e; for parser in annotations regions configuration model; do \
		$(PYTHON) -m tests.fuzz $$parser -max_total_time=600; done

include dsa.mk
