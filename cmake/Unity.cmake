# Most of a source's time goes to its headers, so the sources of one folder are compiled as one unit. Private names must
# therefore differ within a folder. CMake leaves out a source that has options of its own.
function(compile_by_folder target)
  if(NOT PTXLAB_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    get_filename_component(folder ${source} DIRECTORY)
    get_filename_component(group "${folder}" NAME)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "${group}")
  endforeach()
endfunction()
