# shellcheck shell=bash
# Completion for ptxlab. With no candidate from the program, bash offers files.
_ptxlab() {
  mapfile -t COMPREPLY < <("${COMP_WORDS[0]/#\~/$HOME}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  if [[ ${COMPREPLY[*]} == *: ]]; then compopt -o nospace 2>/dev/null; fi
  return 0
}
complete -o default -F _ptxlab ptxlab
