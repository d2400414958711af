# shellcheck shell=bash
# Completes inlet and its links by asking `inlet completions bash --line`; see inlet-completions(1).

_inlet() {
  local program=${1%inlet*}inlet lines ending
  mapfile -t lines < <("${program/#\~/$HOME}" completions bash \
    --line "${COMP_LINE:0:COMP_POINT}" --rest "${COMP_LINE:COMP_POINT}" 2>/dev/null)
  COMPREPLY=()
  for ending in "${lines[@]:1}"; do COMPREPLY+=("$2$ending"); done
  if [[ ${lines[0]:-files} == files* ]]; then compopt -o default; fi
  if [[ ${COMPREPLY[*]} == */ ]]; then compopt -o nospace; fi
}

# shellcheck disable=SC2046  # the links' names are plain words
complete -F _inlet inlet $(compgen -c inlet-)
