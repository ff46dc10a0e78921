find_package(GTest REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
compile_by_folder(unit_tests)
target_compile_options(unit_tests PRIVATE -O0)
target_compile_definitions(unit_tests PRIVATE PTXLAB_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(unit_tests PRIVATE ptxlab_core GTest::gtest_main)
add_test(NAME unit_tests COMMAND unit_tests)
