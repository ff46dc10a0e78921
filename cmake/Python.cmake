# ptxlab._core. With nanobind's backend in a wheel of its own, one build serves every Python from 3.10 on.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3.1 CONFIG REQUIRED)

set(watching_sources ${recorder_sources})
list(FILTER watching_sources EXCLUDE REGEX "/injection\\.cpp")
nanobind_add_module(ptxlab_python BACKEND_MODULE nanobind_backend BACKEND_PYPI nanobind_backend NOMINSIZE
                    NB_SUPPRESS_WARNINGS ${python_sources})
compile_by_layer(ptxlab_python)
add_library(ptxlab_watching OBJECT ${watching_sources})
set_target_properties(ptxlab_watching PROPERTIES UNITY_BUILD ${PTXLAB_UNITY} EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(ptxlab_watching PRIVATE -O1)
target_link_libraries(ptxlab_watching PRIVATE ptxlab_headers)
target_link_libraries(ptxlab_python PRIVATE ptxlab_watching ptxlab_options ptxlab_core ptxlab_shared_libraries)
set_target_properties(ptxlab_python PROPERTIES OUTPUT_NAME _core
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/ptxlab)

if(SKBUILD)
  install(TARGETS ptxlab_python LIBRARY DESTINATION ptxlab)
  file(GLOB_RECURSE notice ${nanobind_ROOT}/../../nanobind-*.dist-info/LICENSE)
  install(FILES ${notice} DESTINATION ${SKBUILD_DATA_DIR}/share/ptxlab/licenses RENAME nanobind)
else()
  # So that PYTHONPATH=build/python is all it takes.
  file(GLOB package_files CONFIGURE_DEPENDS python/ptxlab/*.py*)
  foreach(file ${package_files})
    get_filename_component(name ${file} NAME)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/ptxlab)
    file(CREATE_LINK ${file} ${PROJECT_BINARY_DIR}/python/ptxlab/${name} SYMBOLIC)
  endforeach()
endif()
