find_package(GTest REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
compile_by_layer(unit_tests)
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE ptxlab_core ptxlab_program_libraries GTest::gtest_main)
add_test(NAME unit_tests COMMAND unit_tests)

# The stand-in is compiled once. A version differs in its number, and in the functions that it has.
add_library(stand_in_driver OBJECT driver/libcuda.cpp)
target_link_libraries(stand_in_driver PUBLIC ptxlab_headers)
target_compile_options(stand_in_driver PRIVATE -O1)
set_target_properties(stand_in_driver PROPERTIES CXX_VISIBILITY_PRESET default)
foreach(version 11080 12000 13000)
  add_library(stand_in_${version} SHARED driver/version.cpp)
  target_link_libraries(stand_in_${version} PRIVATE stand_in_driver)
  target_compile_definitions(stand_in_${version} PRIVATE STAND_IN_VERSION=${version})
  string(REPLACE -13000 "" folder stand-in-${version})
  set_target_properties(stand_in_${version} PROPERTIES OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET default
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${folder})
  add_dependencies(unit_tests ptxlab stand_in_${version})
endforeach()

add_library(stand_in_cupti SHARED driver/libcupti.cpp)
set_target_properties(stand_in_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13 CXX_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/stand-in)
add_executable(stand_in_program driver/program.cpp)
target_link_libraries(stand_in_cupti PUBLIC ptxlab_headers)
target_link_libraries(stand_in_program PRIVATE stand_in_cupti stand_in_13000 ${CMAKE_DL_LIBS})
foreach(target stand_in_cupti stand_in_program)
  target_compile_options(${target} PRIVATE -O0)
endforeach()

# The program with libraries beside it, as a wheel has it.
add_executable(ptxlab_with_libraries $<TARGET_OBJECTS:ptxlab>)
target_link_libraries(ptxlab_with_libraries PRIVATE ptxlab_options ptxlab_core ptxlab_shared_libraries)

add_executable(library_checks ../benchmarks/library_checks.cpp)
target_compile_options(library_checks PRIVATE -O0)
target_link_libraries(library_checks PRIVATE ptxlab_core ptxlab_program_libraries)

add_executable(prove_alone prove_alone.cpp)
target_compile_options(prove_alone PRIVATE -O0)
target_link_libraries(prove_alone PRIVATE ptxlab_core ptxlab_program_libraries)

# The tests build this against an installation. Here it only gives the linter its flags.
add_executable(library_example EXCLUDE_FROM_ALL ../examples/library/compare.cpp)
target_link_libraries(library_example PRIVATE ptxlab_headers)

# ptxlab compiles the stand-in runtime when it needs it. This holds it to the project's warnings and linter.
file(GLOB runtime_sources CONFIGURE_DEPENDS ../runtime/*.cpp)
add_library(stand_in_runtime OBJECT ${runtime_sources})
set_target_properties(stand_in_runtime PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 CXX_STANDARD 17)
target_compile_options(stand_in_runtime PRIVATE -O0)
target_link_libraries(stand_in_runtime PRIVATE ptxlab_headers)
