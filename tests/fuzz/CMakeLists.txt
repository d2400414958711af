# One executable holds every target. Only the sanitizers' build can link it; the others declare it for the linter.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(fuzzer ${sources})
target_link_libraries(fuzzer PRIVATE inlet_engine)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
compile_by_folder(fuzzer)
target_precompile_headers(fuzzer REUSE_FROM inlet_base)
set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
