# Each target sets up what it needs, in a virtual environment of this folder.
PYTHON_FOR_VENV ?= python3
VENV ?= .venv
PYTHON := $(VENV)/bin/python
INSTALL := $(PYTHON) -m pip install --quiet

NATIVE_SOURCES := setup.py $(wildcard csrc/*/* fasttfr/_native/*.p[xy][dix])
PACKAGE := $(VENV)/.package
TEST_ENV := $(PACKAGE) $(VENV)/.group-test $(VENV)/model-garden

# The tests that also run on the other systems.
FOREIGN_TESTS ?= systems compatibility records images
FOREIGN_PYTEST = -m pytest --quiet -p no:cacheprovider -m "not slow" --durations 5 \
    $(FOREIGN_TESTS:%=../../tests/%) </dev/null

SLOW_CHECKS_NEED := build-essential clang libclang-rt-dev libjpeg62-turbo-dev git python3-venv \
    gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user gcc-mingw-w64-x86-64-win32 wine wine64
SIDE_BY_SIDE = $(MAKE) --jobs 2 --keep-going --output-sync

.PHONY: environment test-all test-arm test-python-arm test-windows
.PHONY: demo test test-torch test-versions test-packages lint bench bench-check bench-scale clean
.PRECIOUS: $(VENV)/.group-%

demo: $(PACKAGE)
	$(if $(IMAGES),,$(PYTHON) examples/sample_pictures.py demo/photos)
	$(VENV)/bin/fasttfr images "$${IMAGES:-demo/photos}" demo/out --overwrite
	$(VENV)/bin/fasttfr info demo/out
	$(VENV)/bin/fasttfr show demo/out demo/sheet.png

test: $(TEST_ENV)
	$(PYTHON) -m pytest --numprocesses auto --maxprocesses 4 --ignore tests/torch

test-torch: $(TEST_ENV) $(VENV)/.group-torch
	$(PYTHON) -m pytest tests/torch

# What .ci/run leaves out: emulated systems, other Pythons and fuzzing. The longest come first.
test-all:
	@command -v micromamba >/dev/null || { echo "install micromamba, for other Pythons"; exit 1; }
	scripts/debian_packages.sh $(SLOW_CHECKS_NEED)
	$(MAKE) $(TEST_ENV) $(VENV)/.group-macos
	$(SIDE_BY_SIDE) build/arm/.package build/windows/.package
	$(SIDE_BY_SIDE) test-arm test-versions test-windows c-systems fuzz FUZZ_SECONDS=10

test-arm: test-python-arm test-c-arm

test-python-arm: build/arm/.package
	cd build/arm && ./python $(FOREIGN_PYTEST)

# Wine needs a pipe or a terminal for its output.
test-windows: build/windows/.package
	cd build/windows && bash -o pipefail -c './python $(FOREIGN_PYTEST) 2>&1 | cat'

test-packages: $(VENV)/.group-lint
	scripts/check_packages.sh $(PYTHON)
	scripts/check_wheels.sh $(PYTHON) 3.10 3.15

# Installs all that the checks need, after which they can run side by side.
environment: $(TEST_ENV) $(VENV)/.group-torch $(VENV)/.group-lint

test-versions:
	scripts/check_versions.sh

lint: $(TEST_ENV) $(VENV)/.group-torch $(VENV)/.group-lint
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	PATH="$(VENV)/bin:$$PATH" cython-lint fasttfr/_native/*.pyx fasttfr/_native/*.px[di]
	$(VENV)/bin/mypy
	$(VENV)/bin/mypy --platform win32 fasttfr/_system.py
	$(VENV)/bin/stubtest fasttfr._native.core --mypy-config-file pyproject.toml

bench: $(TEST_ENV) $(VENV)/.group-torch $(VENV)/.group-bench
	$(PYTHON) -m pytest $(filter-out %_scale.py,$(wildcard benches/bench_*.py)) $(BENCH)

bench-check:
	$(MAKE) bench BENCH="--targets $(BENCH)"

bench-scale: $(TEST_ENV) $(VENV)/.group-bench
	$(PYTHON) -m pytest $(wildcard benches/bench_*scale.py) $(BENCH)

clean:
	rm -rf build dist demo *.egg-info fasttfr/_native/*.so $(PACKAGE)

include tests/c/c.mk

build/%/.package: pyproject.toml $(NATIVE_SOURCES) $(shell find fasttfr -name '*.py') \
    | $(VENV)/.group-build
	scripts/foreign_python.sh $* $(@D) $(PYTHON)
	touch $@

$(VENV)/.created:
	$(PYTHON_FOR_VENV) -m venv $(VENV)
	$(INSTALL) "pip>=25.1"
	touch $@

$(VENV)/.group-%: pyproject.toml | $(VENV)/.created
	$(INSTALL) --group $*
	touch $@

# The tests need only its decoder, and none of what the rest depends on.
$(VENV)/model-garden: | $(VENV)/.created
	$(INSTALL) --no-deps --no-compile --target $@ tf-models-official==2.20.0

$(PACKAGE): pyproject.toml $(NATIVE_SOURCES) | $(VENV)/.group-build
	PYTHONWARNINGS="ignore:Editable installation" $(INSTALL) --no-build-isolation --editable .
	touch $@
