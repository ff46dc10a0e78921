# In a wheel, the program goes among the scripts, and the rest under the environment's prefix.
if(SKBUILD)
  set(programs ${SKBUILD_SCRIPTS_DIR})
  set(shared ${SKBUILD_DATA_DIR}/share)
else()
  set(programs bin)
  set(shared share)
  # What scripts/setup.sh fetched has to outlive the checkout.
  if(EXISTS ${PTXLAB_LOCAL_TOOLKIT})
    install(DIRECTORY ${PTXLAB_LOCAL_TOOLKIT}/ DESTINATION lib/ptxlab/toolkit USE_SOURCE_PERMISSIONS)
  endif()
endif()

install(TARGETS ptxlab DESTINATION ${programs})
install(DIRECTORY docs examples profiles DESTINATION ${shared}/ptxlab)
install(FILES README.md DESTINATION ${shared}/ptxlab)
install(FILES completion/ptxlab.bash DESTINATION ${shared}/bash-completion/completions RENAME ptxlab)
install(FILES completion/_ptxlab DESTINATION ${shared}/zsh/site-functions)
