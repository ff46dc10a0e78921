# Most of a source's time goes to its headers and to templates that its neighbours use too, so the sources of one layer
# are compiled as one unit. Private names must therefore differ within a namespace. CMake leaves out a source that has
# options of its own.
function(compile_by_layer target)
  if(NOT PTXLAB_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    file(RELATIVE_PATH place ${PROJECT_SOURCE_DIR} ${source})
    string(REGEX REPLACE "^[^/]+/([^/]+)/.*" "\\1" layer ${place})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${layer})
  endforeach()
endfunction()
