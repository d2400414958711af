# The front door to CMake and scripts/. Each target first installs the packages that it lacks.
#
#   make [UNITY=OFF]              build build/release/inlet, a folder at a time or file by file
#   make demo                     load a small SQLite shop into Delta tables, twice
#   make install                  the executable, its links, the manual and completions (PREFIX, DESTDIR)
#   make package                  the same as a .deb and a tarball, in build/package
#   make unit [T=folder] [ARGS=]  the unit tests, or those of tests/unit/<folder>
#   make sanitize [T=] [ARGS=]    the same under the address and undefined-behaviour sanitizers
#   make fuzz [T=target] [TIME=]  the fuzzers: a short seeded run, or so many seconds each
#   make races [T=] [ARGS=]       the unit tests and those that use threads, under ThreadSanitizer
#   make test [ARGS=]             every suite, with a sample of the long seeded ones
#   make test-full                every suite in full
#   make lint, make format        check or fix the sources
#   make bench [ARGS=]            time inlet against its peers; ARGS=--help lists the choices
#   make clean                    remove build/

PREFIX ?= /usr/local
WERROR ?= ON
UNITY ?= ON
CMAKE_FLAGS ?=
export INLET_SAMPLES ?= $(abspath ../shared/samples)

CMAKE = cmake -G Ninja -S . --log-level=WARNING -DINLET_WERROR=$(WERROR) -DINLET_UNITY=$(UNITY) $(CMAKE_FLAGS)

# $(call run-unit,BUILD_DIR,ARGS)
define run-unit
cmake --build $1 --target $(if $T,unit_$T,unit_tests)
$(if $T,$1/tests/unit_$T,ctest --test-dir $1 --output-on-failure --no-tests=error -j 2) $2
endef

.PHONY: all configure configure-address unit sanitize fuzz races test test-full lint format install package demo bench clean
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

configure-address:
	@scripts/setup build unit sanitize
	@$(CMAKE) -B build/address -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_COMPILER=clang++-22 -DINLET_SANITIZE=address >/dev/null

sanitize: configure-address
	$(call run-unit,build/address,$(ARGS))

fuzz: configure-address
	cmake --build build/address --target fuzzer
	scripts/fuzz $(if $(TIME),--seconds $(TIME)) $T

races:
	@scripts/setup build unit
	@$(CMAKE) -B build/thread -DCMAKE_BUILD_TYPE=Debug -DINLET_SANITIZE=thread >/dev/null
	cmake --build build/thread --target inlet
	$(call run-unit,build/thread)
	scripts/races $(ARGS)

test: EXTRA_GROUPS = unit
test: all
	$(call run-unit,build/release)
	cmake --build build/release --target fault_shim
	scripts/pytest $(ARGS)

test-full: export INLET_TEST_FULL = 1
test-full: test races

lint:
	scripts/lint

format:
	scripts/lint --fix

install: EXTRA_GROUPS = man
install: all
	scripts/install "$(DESTDIR)$(PREFIX:~/%=$(HOME)/%)"

package: EXTRA_GROUPS = man package
package: all
	scripts/package

demo: EXTRA_GROUPS = demo
demo: all
	@scripts/demo

bench: all
	cmake --build build/release --target drain_sqlserver
	scripts/bench/run $(ARGS)

clean:
	rm -rf build
