# Everything but glibc is linked statically, so that the binary is one file that runs on another machine.
add_library(ptxlab_dependencies INTERFACE)
set(install_hint "Run scripts/setup.sh, which installs everything that it takes to build ptxlab.")

foreach(name dw elf z zstd lz4 xxhash utf8proc mpfr gmp)
  find_library(PTXLAB_LIB_${name} lib${name}.a)
  if(NOT PTXLAB_LIB_${name})
    message(FATAL_ERROR "lib${name}.a was not found. ${install_hint}")
  endif()
  target_link_libraries(ptxlab_dependencies INTERFACE ${PTXLAB_LIB_${name}})
endforeach()

find_package(Threads REQUIRED)
target_link_libraries(ptxlab_dependencies INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

# A wheel must not depend on the checkout that it was built in.
if(NOT SKBUILD)
  set(PTXLAB_LOCAL_TOOLKIT ${PROJECT_SOURCE_DIR}/.toolkit/nvidia/cu13)
endif()
find_program(PTXLAB_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
get_filename_component(nvcc_folder "${PTXLAB_NVCC}" REALPATH)
get_filename_component(nvcc_folder "${nvcc_folder}" DIRECTORY)
set(header_hints ${nvcc_folder}/../include ${nvcc_folder}/../targets/x86_64-linux/include $ENV{CUDA_HOME}/include
                 $ENV{CUDA_PATH}/include /usr/local/cuda/include ${PTXLAB_LOCAL_TOOLKIT}/include)
# pip brings the two CUDA headers in a wheel.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /nvidia/cu13/include OUTPUT_VARIABLE wheel_headers)

foreach(header cuda.h cuda_occupancy.h CLI/CLI.hpp toml++/toml.h fmt/core.h nlohmann/json.hpp dtl/dtl.hpp
               boost/math/distributions/students_t.hpp)
  string(MAKE_C_IDENTIFIER "PTXLAB_INCLUDE_${header}" variable)
  find_path(${variable} ${header} PATHS ${header_hints} ${wheel_headers})
  if(NOT ${variable})
    message(FATAL_ERROR "The header ${header} was not found. ${install_hint}")
  endif()
  target_include_directories(ptxlab_dependencies SYSTEM INTERFACE ${${variable}})
endforeach()
