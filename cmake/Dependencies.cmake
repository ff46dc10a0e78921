set(install_hint "Run scripts/setup.sh, which installs everything that it takes to build ptxlab.")
add_library(ptxlab_headers INTERFACE)

# The program links all that it may statically, so that it is one file that runs on another machine. One that is given to
# others, as in a wheel, takes the LGPL libraries as shared ones, which they are then free to replace. Debian's static
# archives cannot go into a shared object at all.
add_library(ptxlab_program_libraries INTERFACE)
add_library(ptxlab_shared_libraries INTERFACE)
set(lgpl_libraries dw elf mpfr gmp)
foreach(name dw elf z zstd lz4 xxhash utf8proc mpfr gmp)
  foreach(kind a so)
    find_library(PTXLAB_LIB_${name}_${kind} lib${name}.${kind})
    if(NOT PTXLAB_LIB_${name}_${kind})
      message(FATAL_ERROR "lib${name}.${kind} was not found. ${install_hint}")
    endif()
  endforeach()
  target_link_libraries(ptxlab_shared_libraries INTERFACE ${PTXLAB_LIB_${name}_so})
  if(PTXLAB_SHARED_LGPL AND name IN_LIST lgpl_libraries)
    target_link_libraries(ptxlab_program_libraries INTERFACE ${PTXLAB_LIB_${name}_so})
  else()
    target_link_libraries(ptxlab_program_libraries INTERFACE ${PTXLAB_LIB_${name}_a})
  endif()
endforeach()

find_package(Threads REQUIRED)
foreach(libraries ptxlab_program_libraries ptxlab_shared_libraries)
  target_link_libraries(${libraries} INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

# A wheel must not depend on the checkout that it was built in.
if(NOT SKBUILD)
  set(PTXLAB_LOCAL_TOOLKIT ${PROJECT_SOURCE_DIR}/.toolkit/nvidia/cu13)
endif()
find_program(PTXLAB_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
get_filename_component(nvcc_folder "${PTXLAB_NVCC}" REALPATH)
get_filename_component(nvcc_folder "${nvcc_folder}" DIRECTORY)
set(header_hints ${nvcc_folder}/../include ${nvcc_folder}/../targets/x86_64-linux/include $ENV{CUDA_HOME}/include
                 $ENV{CUDA_PATH}/include /usr/local/cuda/include ${PTXLAB_LOCAL_TOOLKIT}/include)
# pip brings CUDA's headers in wheels.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /nvidia/cu13/include OUTPUT_VARIABLE wheel_headers)
list(TRANSFORM header_hints APPEND /../extras/CUPTI/include OUTPUT_VARIABLE cupti_hints)

foreach(header cuda.h cuda_occupancy.h crt/host_defines.h cupti.h CLI/CLI.hpp toml++/toml.h fmt/core.h
               nlohmann/json.hpp dtl/dtl.hpp cereal/cereal.hpp boost/math/distributions/students_t.hpp)
  string(MAKE_C_IDENTIFIER "PTXLAB_INCLUDE_${header}" variable)
  find_path(${variable} ${header} PATHS ${header_hints} ${cupti_hints} ${wheel_headers})
  if(NOT ${variable})
    message(FATAL_ERROR "The header ${header} was not found. ${install_hint}")
  endif()
  target_include_directories(ptxlab_headers SYSTEM INTERFACE ${${variable}})
endforeach()
