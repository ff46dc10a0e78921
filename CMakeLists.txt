cmake_minimum_required(VERSION 3.22)
project(ptxlab VERSION 0.1.0 LANGUAGES CXX)

# SKBUILD is 2, which option() would take for OFF.
if(SKBUILD)
  set(is_wheel ON)
endif()
option(PTXLAB_TESTS "Build the tests" OFF)
option(PTXLAB_PYTHON "Build the Python module" ${is_wheel})
option(PTXLAB_UNITY "Compile the sources of each layer as one unit" ON)
option(PTXLAB_WERROR "Treat warnings as errors" ON)
option(PTXLAB_SHARED_LGPL "Link the program to MPFR, GMP and elfutils as shared libraries" ${is_wheel})

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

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

embed_files(analysis/cost/shipped_profile.hpp shipped_profile profiles/sm_90.json)
# The stand-in CUDA runtime is compiled into each user's program, against the headers of their toolkit.
embed_files(code/toolchain/runtime_sources.hpp runtime_calls runtime/calls.hpp runtime_functions runtime/functions.hpp
            runtime_connection_header runtime/connection.hpp runtime_connection runtime/connection.cpp
            runtime_device runtime/device.cpp runtime_launches runtime/launches.cpp runtime_memory runtime/memory.cpp
            runtime_streams runtime/streams.cpp runtime_graphs runtime/graphs.cpp
            runtime_texture runtime/texture.hpp runtime_textures runtime/textures.cpp)
embed_files(app/completion_scripts.hpp bash_completion completion/ptxlab.bash zsh_completion completion/_ptxlab)
file(CONFIGURE OUTPUT generated/base/version.hpp @ONLY CONTENT [[
#pragma once
namespace ptxlab {
constexpr const char* version() { return "@PROJECT_VERSION@"; }
const char* local_toolkit();
}
]])
# By itself, so that a wheel's build finds all other objects in ccache.
file(CONFIGURE OUTPUT generated/local_toolkit.cpp @ONLY CONTENT [[
#include "base/version.hpp"
const char* ptxlab::local_toolkit() { return "@PTXLAB_LOCAL_TOOLKIT@"; }
]])
target_include_directories(ptxlab_headers INTERFACE src include . ${PROJECT_BINARY_DIR}/generated)

include(cmake/Recorder.cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB app_sources CONFIGURE_DEPENDS src/app/*.cpp)
file(GLOB_RECURSE api_sources CONFIGURE_DEPENDS src/api/*.cpp)
file(GLOB python_sources CONFIGURE_DEPENDS src/app/python/*.cpp src/calls/*.cpp)
list(REMOVE_ITEM core_sources ${app_sources} ${api_sources} ${python_sources})

# Commands, reports and options take none of a run's time, and much of a build's.
set(light_optimisation $<$<CONFIG:Release>:-O1>)
add_library(ptxlab_api OBJECT ${api_sources})
compile_by_layer(ptxlab_api)
target_compile_options(ptxlab_api PRIVATE ${light_optimisation})
target_link_libraries(ptxlab_api PRIVATE ptxlab_headers)

# The core is compiled once, and goes both into the library and, so that it is one file, into the program.
add_library(ptxlab_core STATIC ${core_sources})
compile_by_layer(ptxlab_core)
target_sources(ptxlab_core PRIVATE ${PROJECT_BINARY_DIR}/generated/local_toolkit.cpp)
target_sources(ptxlab_core PRIVATE $<TARGET_OBJECTS:ptxlab_api> ${recorder_object})
target_link_libraries(ptxlab_core PUBLIC ptxlab_headers)

# The interpreter's inner loops, which index only by lane, by slot and by offsets that they have checked.
set_source_files_properties(src/model/term/evaluate.cpp src/engine/cpu/warp.cpp src/engine/cpu/access.cpp
                            src/engine/cpu/lanes.cpp src/engine/cpu/lockstep.cpp src/engine/cpu/taint.cpp
                            src/engine/cpu/races.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-fopenmp-simd;-fno-math-errno;-fno-trapping-math;-U_GLIBCXX_ASSERTIONS")

# The Python module takes the same options as the program.
set(option_sources ${app_sources})
list(FILTER option_sources INCLUDE REGEX "/(arguments|config)\\.cpp")
list(REMOVE_ITEM app_sources ${option_sources})
add_library(ptxlab_options STATIC ${option_sources})
add_executable(ptxlab ${app_sources})
foreach(target ptxlab_options ptxlab)
  compile_by_layer(${target})
  target_compile_options(${target} PRIVATE ${light_optimisation})
endforeach()
target_link_libraries(ptxlab_options PUBLIC ptxlab_core)
target_link_libraries(ptxlab PRIVATE ptxlab_options ptxlab_core ptxlab_program_libraries)
target_link_options(ptxlab PRIVATE -static-libstdc++ -static-libgcc)

if(NOT SKBUILD)
  add_library(ptxlab_library SHARED $<TARGET_OBJECTS:ptxlab_core> $<TARGET_OBJECTS:ptxlab_api> ${recorder_object})
  add_dependencies(ptxlab_library ptxlab_core)
  set_target_properties(ptxlab_library PROPERTIES OUTPUT_NAME ptxlab EXPORT_NAME ptxlab VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_compile_features(ptxlab_library INTERFACE cxx_std_20)
  target_link_libraries(ptxlab_library PRIVATE ptxlab_shared_libraries)
  target_link_options(ptxlab_library PRIVATE LINKER:--no-undefined)
  add_dependencies(ptxlab ptxlab_library)
endif()
if(PTXLAB_PYTHON)
  include(cmake/Python.cmake)
endif()
include(cmake/Install.cmake)

if(PTXLAB_TESTS)
  enable_testing()
  add_subdirectory(tests)
  include(fuzz/Fuzzers.cmake)
endif()
