# make demo | test | test-torch-oldest | test-torch-newest | lint | format | wheel | clean.
# Each sets up whatever it needs.

PYTHON ?= python3
BIN := .venv/bin
# The build runs the venv's ninja, and the tests its warpjudge.
export PATH := $(abspath $(BIN)):$(PATH)

BUILD_PACKAGES := g++ cmake git python3-dev python3-venv libssl-dev libcli11-dev libdlpack-dev \
                  libfmt-dev libhwy-dev nlohmann-json3-dev libgtest-dev libseccomp-dev \
                  libcurl4-openssl-dev libtomlplusplus-dev libkainjow-mustache-dev libevent-dev \
                  libdtl-dev libyaml-cpp-dev libutfcpp-dev libspdlog-dev libsqlite3-dev
# Earlier versions serve too, but search the system's headers as well, and take over twice as long.
CLANG_TIDY ?= clang-tidy-22
# Tests that share a GPU would disturb each other.
PYTEST_JOBS := $(if $(wildcard /dev/nvidiactl),,--numprocesses 2 --dist loadfile)

# The two ends of the range that pyproject.toml allows, and the tests that run on them too.
TORCH_oldest := torch==2.10.*
TORCH_newest := torch
TORCH_TESTS := $(patsubst %,tests/judge/test_%.py,fast_build builds doctor checking examples)
# These would take over half of that time. `make test` runs them on 2.11.
SLOW_TESTS := stock_builds or next_rung or cuda_name_in_cpp or language_models or beyond_the_mean
# These are about the cache and the machine, whatever the PyTorch.
OTHER_TESTS := share_one_build or edited_header or hides_another or rebuilt_object or rare_flag \
               or full_disk or too_old_for_the_static or only_answers or what_is_missing

tracked = $(shell git ls-files --cached --others --exclude-standard $(1))
NATIVE_FILES = $(wildcard $(call tracked,'*.cpp' '*.hpp' '*.h' '*.cu' '*.cuh'))

# $(1) says whether to build the C++ tests too, with warnings as errors.
install = $(BIN)/pip install --quiet --no-build-isolation --no-deps . \
          -Cbuild-dir=build -Ccmake.define.WARPJUDGE_TESTS=$(1)

.PHONY: demo test test-torch-oldest test-torch-newest lint format wheel clean install \
        install-for-tests system-packages

demo: install
	@scripts/demo $(BIN)/warpjudge

test: install-for-tests
	ctest --test-dir build --output-on-failure --no-tests=error --progress --parallel 2
	$(BIN)/pytest $(PYTEST_JOBS)

# One wheel serves every PyTorch, so nothing is compiled again.
test-torch-oldest test-torch-newest: test-torch-%: wheel build/torch-%/ready
	build/torch-$*/bin/pip uninstall --quiet --quiet --yes warpjudge
	build/torch-$*/bin/pip install --quiet dist/*.whl
	PATH=$(abspath build/torch-$*/bin):$$PATH pytest $(TORCH_TESTS) -k 'not ($(SLOW_TESTS) or $(OTHER_TESTS))'

install: .venv/ready
	@echo "Building warpjudge. The first build takes a few minutes."
	$(call install,OFF)

install-for-tests: .venv/ready
	$(call install,ON)

wheel: .venv/ready
	$(BIN)/pip wheel --quiet --no-build-isolation --no-deps . -Cbuild-dir=build --wheel-dir dist

lint: install-for-tests
	@scripts/install-system-packages clang-format $(CLANG_TIDY)
	@clang-format --dry-run --Werror $(NATIVE_FILES)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	run-$(CLANG_TIDY) -p build -quiet '\.c(pp|xx)$$' >build/clang-tidy.log 2>&1 || { cat build/clang-tidy.log; false; }

format: .venv/ready
	@scripts/install-system-packages clang-format
	@clang-format -i $(NATIVE_FILES)
	$(BIN)/ruff check --quiet --select I --fix
	$(BIN)/ruff format --quiet

clean:
	rm -rf build dist

system-packages:
	@scripts/install-system-packages $(BUILD_PACKAGES)

.venv/ready: requirements-dev.txt | system-packages
	@echo "Setting up .venv. PyTorch is a download of about 3 GB."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@

# Byte-compiling all of PyTorch takes a minute, so only what the tests import is compiled.
build/torch-%/ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile '$(TORCH_$*)' numpy pytest
	PYTHONDONTWRITEBYTECODE= $(@D)/bin/python -c 'import numpy, torch._dynamo, torch.utils.cpp_extension'
	touch $@
