#!/bin/bash
# Repeats findings of sieverw on the original files, which it finds by their SHA-256: repeat.sh [FOLDER]...
# ONLY=N repeats one. An error on the heap need not crash, so those run under valgrind.
# Each input runs with your rights and no containment, so use a machine that you can spare.
here=$(cd "$(dirname "$0")" && pwd) folders=("${@:-.}") work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# locate BUILD NAME SIZE HASH puts a link to that file in the build's folder.
locate() {
  local file
  mkdir -p "$work/$1"
  while IFS= read -r -d '' file; do
    [ "$(sha256sum < "$file")" = "$4  -" ] && ln -s "$(realpath -- "$file")" "$work/$1/$2" && return
  done < <(find -H "${folders[@]}" -type f -size "$3c" -print0)
  echo "there is no $2 with the SHA-256 $4 in ${folders[*]}; name the folder that has it" >&2
  exit 2
}

# wanted N TITLE
wanted() { [ "${ONLY:-$1}" = "$1" ] && printf '\n%s. %s\n' "$1" "$2"; }

