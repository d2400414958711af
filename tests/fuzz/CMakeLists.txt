# One executable holds every target. Only the sanitizers' build can link it; the others declare it for the linter.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(fuzz ${sources})
target_link_libraries(fuzz PRIVATE inlet_engine)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
compile_by_folder(fuzz)
target_precompile_headers(fuzz REUSE_FROM inlet_base)
set_target_properties(fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
