# In a wheel, the program goes among the scripts, and the rest under the environment's prefix.
if(SKBUILD)
  set(programs ${SKBUILD_SCRIPTS_DIR})
  set(shared ${SKBUILD_DATA_DIR}/share)
else()
  set(programs bin)
  set(shared share)
  # The library finds the program by these two places.
  install(TARGETS ptxlab_library EXPORT ptxlab LIBRARY DESTINATION lib INCLUDES DESTINATION include)
  install(DIRECTORY include/ptxlab DESTINATION include)
  install(EXPORT ptxlab NAMESPACE ptxlab:: FILE ptxlabConfig.cmake DESTINATION lib/cmake/ptxlab)
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(ptxlabConfigVersion.cmake COMPATIBILITY SameMajorVersion)
  install(FILES ${PROJECT_BINARY_DIR}/ptxlabConfigVersion.cmake DESTINATION lib/cmake/ptxlab)
  # What scripts/setup.sh fetched has to outlive the checkout.
  if(EXISTS ${PTXLAB_LOCAL_TOOLKIT})
    install(DIRECTORY ${PTXLAB_LOCAL_TOOLKIT}/ DESTINATION lib/ptxlab/toolkit USE_SOURCE_PERMISSIONS)
  endif()
endif()

install(TARGETS ptxlab DESTINATION ${programs})
install(DIRECTORY docs examples profiles DESTINATION ${shared}/ptxlab)
install(FILES README.md LICENSE NOTICE.md DESTINATION ${shared}/ptxlab)
# The libraries' own notices, as Debian and Ubuntu ship them.
file(GLOB notices LIST_DIRECTORIES false /usr/share/doc/lib*-dev/copyright /usr/share/doc/nlohmann-json3-dev/copyright
     /usr/share/doc/zlib1g-dev/copyright /usr/share/doc/libbz2-1.0/copyright /usr/share/doc/liblzma5/copyright)
list(FILTER notices INCLUDE REGEX
     "/(zlib|nlohmann|lib(boost-math|bz2-1|cereal|cli11|dtl|dw|elf|fmt|gmp|lz4|lzma5|mpfr|toml|utf8proc|xxhash|zstd))")
foreach(notice ${notices})
  string(REGEX REPLACE ".*/([^/]+)/copyright" "\\1" package ${notice})
  install(FILES ${notice} DESTINATION ${shared}/ptxlab/licenses RENAME ${package})
endforeach()
install(FILES /usr/share/common-licenses/GPL-3 /usr/share/common-licenses/LGPL-3 DESTINATION ${shared}/ptxlab/licenses
        OPTIONAL)
install(FILES completion/ptxlab.bash DESTINATION ${shared}/bash-completion/completions RENAME ptxlab)
install(FILES completion/_ptxlab DESTINATION ${shared}/zsh/site-functions)
