# Short cuts around CMake. Each installs what it needs first.
BUILD := build
SECONDS := 2
# Looked for late, since the set-up may only just have installed it.
LAUNCHER = -DCMAKE_CXX_COMPILER_LAUNCHER=$$(command -v ccache)
CONFIGURE = cmake -S . -B $(BUILD) $(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja) $(LAUNCHER)

.PHONY: all demo configure-tests build-tests test lint fuzz format clean

all:
	@scripts/setup.sh
	@$(CONFIGURE) >/dev/null
	@cmake --build $(BUILD) --target ptxlab

demo: all
	$(BUILD)/bin/ptxlab compare examples/shift_vs_divide/shift_vs_divide.cu

configure-tests:
	@scripts/setup.sh test
	@$(CONFIGURE) -DPTXLAB_TESTS=ON >/dev/null

build-tests: configure-tests
	@cmake --build $(BUILD)

test: build-tests
	$(BUILD)/bin/unit_tests --gtest_brief=1 & .venv/bin/pytest; status=$$?; wait $$! && exit $$status

lint: configure-tests
	@scripts/setup.sh lint
	scripts/lint.sh $(BUILD)

fuzz:
	@scripts/setup.sh test fuzz
	scripts/fuzz.sh $(SECONDS)

format:
	@scripts/setup.sh lint
	git ls-files -co --exclude-standard '*.cpp' '*.hpp' | xargs clang-format-22 -i
	.venv/bin/ruff format --quiet

clean:
	rm -rf $(BUILD) build-fuzz
