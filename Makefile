# Short cuts around CMake. Each installs what it needs first.
BUILD := build
SECONDS := 2
# With relative paths, ccache gives the same objects to the build of the wheel.
export CCACHE_BASEDIR := $(CURDIR)
# Looked for late, since the set-up may only just have installed it.
LAUNCHER = -DCMAKE_CXX_COMPILER_LAUNCHER=$$(command -v ccache)
CONFIGURE = cmake -S . -B $(BUILD) $(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja) $(LAUNCHER)

.PHONY: all demo configure-tests build-tests test wheel-test lint fuzz format clean

all:
	@scripts/setup.sh
	@$(CONFIGURE) >/dev/null
	@cmake --build $(BUILD) --target ptxlab

demo: all
	$(BUILD)/bin/ptxlab compare examples/shift_vs_divide/shift_vs_divide.cu

configure-tests:
	@scripts/setup.sh test
	@$(CONFIGURE) -DPTXLAB_TESTS=ON -DPTXLAB_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/.venv/bin/python >/dev/null

build-tests: configure-tests
	@cmake --build $(BUILD)

test: build-tests
	$(BUILD)/bin/unit_tests --gtest_brief=1 & .venv/bin/pytest; status=$$?; wait $$! && exit $$status

lint: configure-tests
	@scripts/setup.sh lint
	scripts/lint.sh $(BUILD)

wheel-test: build-tests
	scripts/check_wheel.sh

fuzz:
	@scripts/setup.sh test fuzz
	scripts/fuzz.sh $(SECONDS)

format:
	@scripts/setup.sh lint
	git ls-files -co --exclude-standard '*.cpp' '*.hpp' | xargs clang-format-22 -i
	.venv/bin/ruff format --quiet

clean:
	rm -rf $(BUILD) build-fuzz
