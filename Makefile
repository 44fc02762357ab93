PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-slow test-all lint install gpu

demo: $(READY)
	$(BIN)/ltssl train bcl_s2la_digits_lt --epochs 15 --work-dir work_dirs/demo --resume

test: $(READY)
	$(PYTEST) -m "not slow and not long"

test-slow: $(READY)
	$(PYTEST) -m slow

test-all: $(READY)
	$(PYTEST)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(READY)

$(READY): setup.cfg requirements.txt
	@echo "Installing into .venv. This takes a few minutes, once."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt
	$(BIN)/pip install -e '.[dev]'
	@touch $@

# As many results as MINUTES of a GPU give, in DIR and shared. It installs nothing: without .venv it uses
# PYTHON. CIFAR names CIFAR-100's folder, and JPEGS some ImageNet images. See docs/benchmarks/speed.md.
MINUTES ?= 25
DIR ?= work_dirs/gpu
gpu:
	$(if $(wildcard $(READY)),$(BIN)/python,$(PYTHON)) benchmarks/gpu.py --minutes $(MINUTES) --out "$(DIR)" \
		--share $(if $(CIFAR),--data-root "$(CIFAR)") $(if $(JPEGS),--jpegs "$(JPEGS)")
