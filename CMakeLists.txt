cmake_minimum_required(VERSION 3.22)
project(inlet VERSION 0.1.0 LANGUAGES CXX)

option(INLET_WERROR "Treat compiler warnings as errors" OFF)
set(INLET_SANITIZE "" CACHE STRING "address (with undefined behaviour and the fuzzers; needs clang), or thread")
option(INLET_UNITY "Compile each folder's files together: faster from nothing, slower after an edit" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_DEBUG "-g1")

find_program(CCACHE ccache)
if(CCACHE)
  # Without this setting ccache gives up on precompiled headers.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
                                  ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wnon-virtual-dtor -Wno-missing-field-initializers $<$<BOOL:${INLET_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 reports overlaps that do not exist inside std::string. In a unity build it takes every file for a header,
  # and one file's constants would forbid their names to the others' variables.
  add_compile_options(-Wno-restrict -Wno-subobject-linkage -Wshadow=local)
else()
  # Clang finds deprecations inside libstdc++, and ccache cannot reuse a precompiled header that holds the time.
  add_compile_options(-Wno-deprecated-declarations "SHELL:-Xclang -fno-pch-timestamp")
endif()
add_link_options(-Wl,--as-needed)
if(INLET_SANITIZE STREQUAL address)
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
                      -fsanitize-address-use-after-return=never
                      -fsanitize-coverage-ignorelist=${PROJECT_SOURCE_DIR}/tests/fuzz/uncovered.txt)
  add_link_options(-fsanitize=address,undefined)
elseif(INLET_SANITIZE STREQUAL thread)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
elseif(INLET_SANITIZE)
  message(FATAL_ERROR "INLET_SANITIZE cannot be '${INLET_SANITIZE}'")
endif()

find_package(Threads REQUIRED)

# Parsing these took a third of the build's time.
set(common_headers <algorithm> <array> <atomic> <charconv> <cmath> <cstring> <deque> <functional> <map> <memory> <mutex>
                   <optional> <set> <span> <string> <string_view> <utility> <vector> <fmt/core.h>)

# The files of a folder mostly instantiate the same templates, and together they do so once.
function(compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    get_filename_component(source ${source} ABSOLUTE)
    get_filename_component(folder ${source} DIRECTORY)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${INLET_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

add_subdirectory(lib)
add_subdirectory(cmd)
enable_testing()
add_subdirectory(tests/unit EXCLUDE_FROM_ALL)
add_subdirectory(tests/fuzz EXCLUDE_FROM_ALL)

# A baseline of the benchmark.
add_executable(drain_sqlserver EXCLUDE_FROM_ALL scripts/bench/peers/drain_sqlserver.cpp)
target_link_libraries(drain_sqlserver system::sybdb)

# Makes the executable's operations go wrong, for tests/faults/test_sweep.py.
add_library(fault_shim MODULE EXCLUDE_FROM_ALL tests/faults/sweep/shim.cpp)
set_target_properties(fault_shim PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
