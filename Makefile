PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-all lint install gpu

demo: $(READY)
	$(BIN)/ltssl train bcl_s2la_digits_lt --epochs 15 --work-dir work_dirs/demo --resume

test: $(READY)
	$(PYTEST) -m "not slow"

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

# Everything that needs a GPU: its tests, the speed benchmark, and Table 1 at one seed.
# CIFAR=DIR names CIFAR-100's folder, and JPEGS=DIR some ImageNet images for the benchmark.
gpu: DATA = $(if $(CIFAR),--data-root "$(CIFAR)")
gpu: $(READY)
	$(BIN)/python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'torch sees no GPU.')"
	$(BIN)/pytest -m gpu
	$(BIN)/python benchmarks/speed/training.py $(DATA) $(if $(JPEGS),--jpegs "$(JPEGS)")
	$(BIN)/ltssl sweep table1 --seeds 0 $(DATA)
	$(BIN)/ltssl share work_dirs/table1
