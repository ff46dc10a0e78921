cmake_minimum_required(VERSION 3.22)
project(ptxlab VERSION 0.1.0 LANGUAGES CXX)

option(PTXLAB_TESTS "Build the unit tests" OFF)
option(PTXLAB_UNITY "Compile the sources of each folder as one unit" ON)
option(PTXLAB_WERROR "Treat warnings as errors" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)
include(cmake/Unity.cmake)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ 12 reports overlaps that cannot happen inside std::string's operator+ (GCC bug 105329).
  add_compile_options(-Wno-restrict)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # dtl has a member that cannot compile and that nothing calls, and libstdc++ 12 uses its own deprecated functions.
  set_source_files_properties(src/analysis/diff/align.cpp PROPERTIES COMPILE_OPTIONS "-fdelayed-template-parsing;-w")
  add_compile_options(-Wno-deprecated-declarations)
endif()
if(PTXLAB_WERROR)
  add_compile_options(-Werror)
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB cli_sources CONFIGURE_DEPENDS src/app/*.cpp)
list(REMOVE_ITEM core_sources ${cli_sources})

add_library(ptxlab_core STATIC ${core_sources})
compile_by_folder(ptxlab_core)
target_include_directories(ptxlab_core PUBLIC src include)
target_link_libraries(ptxlab_core PUBLIC ptxlab_dependencies)
set_source_files_properties(src/code/toolchain/toolchain.cpp PROPERTIES
  COMPILE_DEFINITIONS PTXLAB_LOCAL_TOOLKIT="${PTXLAB_LOCAL_TOOLKIT}")
set_source_files_properties(src/base/version.cpp PROPERTIES COMPILE_DEFINITIONS PTXLAB_VERSION="${PROJECT_VERSION}")

# The interpreter's inner loops, which index only by lane.
set_source_files_properties(src/model/term/evaluate.cpp src/engine/cpu/warp.cpp src/engine/cpu/access.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-fopenmp-simd;-fno-math-errno;-fno-trapping-math;-U_GLIBCXX_ASSERTIONS")

embed_files(analysis/cost/shipped_profile.hpp shipped_profile profiles/sm_90.json)
embed_files(app/completion_scripts.hpp bash_completion completion/ptxlab.bash zsh_completion completion/_ptxlab)
target_include_directories(ptxlab_core PUBLIC ${PROJECT_BINARY_DIR}/generated)

add_executable(ptxlab ${cli_sources})
compile_by_folder(ptxlab)
target_link_libraries(ptxlab PRIVATE ptxlab_core)
target_link_options(ptxlab PRIVATE -static-libstdc++ -static-libgcc)
include(cmake/Install.cmake)

if(PTXLAB_TESTS)
  enable_testing()
  add_subdirectory(tests)
  include(fuzz/Fuzzers.cmake)
  add_executable(library_checks benchmarks/library_checks.cpp)
  target_link_libraries(library_checks PRIVATE ptxlab_core)
endif()
