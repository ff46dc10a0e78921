# Short cuts around CMake. Each installs what it needs first.
BUILD := build
LAUNCHER := $(if $(shell command -v ccache),-DCMAKE_CXX_COMPILER_LAUNCHER=ccache)
CONFIGURE := cmake -S . -B $(BUILD) $(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja) $(LAUNCHER)

.PHONY: all demo test lint format clean

all:
	@scripts/setup.sh
	@$(CONFIGURE) >/dev/null
	@cmake --build $(BUILD) --target ptxlab

demo: all
	$(BUILD)/bin/ptxlab compare examples/shift_vs_divide/shift_vs_divide.cu

test:
	@scripts/setup.sh test
	@$(CONFIGURE) -DPTXLAB_TESTS=ON >/dev/null
	@cmake --build $(BUILD)
	$(BUILD)/bin/unit_tests --gtest_brief=1
	.venv/bin/pytest

lint:
	@scripts/setup.sh test lint
	@$(CONFIGURE) -DPTXLAB_TESTS=ON >/dev/null
	scripts/lint.sh $(BUILD)

format:
	@scripts/setup.sh lint
	git ls-files -co --exclude-standard '*.cpp' '*.hpp' | xargs clang-format-22 -i
	.venv/bin/ruff format --quiet

clean:
	rm -rf $(BUILD)
