# The recorder is loaded into users' programs, so it takes nothing from them but glibc, and shows them one function. It
# is compiled into ptxlab, which stays one file.
file(GLOB recorder_sources CONFIGURE_DEPENDS recorder/*.cpp)
add_library(ptxlab_recorder MODULE ${recorder_sources} src/app/older_glibc.cpp)
set_target_properties(ptxlab_recorder PROPERTIES UNITY_BUILD ${PTXLAB_UNITY} UNITY_BUILD_BATCH_SIZE 0
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
target_compile_options(ptxlab_recorder PRIVATE -O1)
target_link_libraries(ptxlab_recorder PRIVATE ptxlab_headers ${CMAKE_DL_LIBS})
file(CONFIGURE OUTPUT generated/recorder.map CONTENT "{ global: InitializeInjection; local: *; };\n")
target_link_options(ptxlab_recorder PRIVATE -s -static-libstdc++ -static-libgcc
                    LINKER:--gc-sections,--no-undefined,--version-script=${PROJECT_BINARY_DIR}/generated/recorder.map)

set(recorder_library ${PROJECT_BINARY_DIR}/generated/libptxlab_recorder.so)
file(CONFIGURE OUTPUT generated/recorder_library.S @ONLY CONTENT [[
.section .rodata
.global ptxlab_recorder_start, ptxlab_recorder_end
.hidden ptxlab_recorder_start, ptxlab_recorder_end
ptxlab_recorder_start:
.incbin "@recorder_library@"
ptxlab_recorder_end:
.section .note.GNU-stack,"",%progbits
]])
set(recorder_object ${PROJECT_BINARY_DIR}/generated/recorder_library.o)
add_custom_command(OUTPUT ${recorder_object} DEPENDS ptxlab_recorder ${PROJECT_BINARY_DIR}/generated/recorder_library.S
                   COMMAND ${CMAKE_CXX_COMPILER} -c generated/recorder_library.S -o ${recorder_object} VERBATIM)
