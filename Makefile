# The front door to CMake and scripts/. Each target first installs the packages that it lacks.
#
#   make [UNITY=OFF]              build build/release/inlet, a folder at a time or file by file
#   make demo                     load a small SQLite shop into Delta tables, twice
#   make install                  the executable, manual and completions (PREFIX, DESTDIR)
#   make unit [T=folder] [ARGS=]  the unit tests, or those of tests/unit/<folder>
#   make sanitize [T=] [ARGS=]    the same under the address and undefined-behaviour sanitizers
#   make test [ARGS=]             every suite, with a sample of the long seeded ones
#   make test-full                every suite in full
#   make lint, make format        check or fix the sources
#   make completions              rewrite completions/ after changing a command's options
#   make bench [ARGS=]            time inlet against its peers; ARGS=--help lists the choices
#   make clean                    remove build/

PREFIX ?= /usr/local
WERROR ?= ON
UNITY ?= ON
CMAKE_FLAGS ?=
export INLET_SAMPLES ?= $(abspath ../shared/samples)

MAN_PAGES := $(patsubst man/%.md,build/man/%,$(wildcard man/*.[1-8].md))
CMAKE = cmake -G Ninja -S . --log-level=WARNING -DINLET_WERROR=$(WERROR) -DINLET_UNITY=$(UNITY) $(CMAKE_FLAGS)

# $(call run-unit,BUILD_DIR,ARGS)
define run-unit
cmake --build $1 --target $(if $T,unit_$T,unit_tests)
$(if $T,$1/tests/unit_$T,ctest --test-dir $1 --output-on-failure --no-tests=error -j 2) $2
endef

.PHONY: all configure unit sanitize test test-full lint completions format man install demo bench clean
.DELETE_ON_ERROR:
.NOTPARALLEL:

all: configure
	cmake --build build/release --target inlet

configure:
	@scripts/setup build $(EXTRA_GROUPS)
	@$(CMAKE) -B build/release -DCMAKE_BUILD_TYPE=Release >/dev/null

unit: EXTRA_GROUPS = unit
unit: configure
	$(call run-unit,build/release,$(ARGS))

sanitize:
	@scripts/setup build unit
	@$(CMAKE) -B build/sanitize -DCMAKE_BUILD_TYPE=Debug -DINLET_SANITIZE=ON >/dev/null
	$(call run-unit,build/sanitize,$(ARGS))

test: EXTRA_GROUPS = unit
test: all
	$(call run-unit,build/release)
	scripts/pytest $(ARGS)

test-full: export INLET_TEST_FULL = 1
test-full: test

lint:
	scripts/lint

completions: all
	build/release/inlet completions bash >completions/inlet.bash
	build/release/inlet completions zsh >completions/_inlet
	build/release/inlet completions fish >completions/inlet.fish

format:
	scripts/lint --fix

man: $(MAN_PAGES)

build/man/%: man/%.md scripts/man-page scripts/man-tables.awk
	@scripts/setup man
	@mkdir -p $(@D)
	scripts/man-page $< >$@

install: all man
	cmake --install build/release --prefix "$(PREFIX)"
	@for page in $(MAN_PAGES); do \
	  install -v -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man$${page##*.}" $$page || exit; \
	done

demo: EXTRA_GROUPS = demo
demo: all
	@scripts/demo

bench: all
	cmake --build build/release --target drain_sqlserver
	scripts/bench/run $(ARGS)

clean:
	rm -rf build
