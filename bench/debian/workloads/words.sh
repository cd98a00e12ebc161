# Functions, patterns, arithmetic, arrays, traps and a here-document, for mksh and for shfmt.
# shellcheck shell=ksh
trap 'echo caught' USR1
set -A words one two three
depth() {
  if (($1 > 0)); then depth $(($1 - 1)); else kill -USR1 $$; fi
}
for word in "${words[@]}"; do
  case $word in
    t*) echo "${word#t} ${#word}" ;;
    *) typeset -u loud=$word && echo "$loud" ;;
  esac
done
depth 20
read -r first rest <<<"$(echo a b c)"
[[ $first == a && $rest == b* ]] && eval 'echo $((6 * 7))'
