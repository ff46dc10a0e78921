# One libFuzzer program for each parser. Needs clang: see docs/development.md.
# The upper layers are slow to build with sanitizers, and no parser needs them.
set(parser_sources ${core_sources} ${PROJECT_BINARY_DIR}/generated/local_toolkit.cpp)
list(FILTER parser_sources INCLUDE REGEX "/src/(base|code|analysis/diff)/|/infer/options|/model/inputs|/local_toolkit")
add_library(ptxlab_parsers STATIC EXCLUDE_FROM_ALL ${parser_sources})
set_target_properties(ptxlab_parsers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
compile_by_layer(ptxlab_parsers)
target_link_libraries(ptxlab_parsers PUBLIC ptxlab_headers ptxlab_program_libraries)

file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cpp)
foreach(source ${fuzz_sources})
  get_filename_component(name ${source} NAME_WE)
  
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(fuzz_${name} PRIVATE ptxlab_parsers)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  list(APPEND fuzzers fuzz_${name})
endforeach()
add_custom_target(fuzzers DEPENDS ${fuzzers})
