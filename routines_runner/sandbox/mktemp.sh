#!/bin/bash
# Stands in for Apple's mktemp, which prefers a folder of the system's to $TMPDIR.
# It passes the same options on, with a template that names the folder.
words=()
for word; do
  case $word in
    --directory) words+=(-d) ;;
    --quiet) words+=(-q) ;;
    --dry-run) words+=(-u) ;;
    *) words+=("$word") ;;
  esac
done
set -- "${words[@]}"

options=()
prefix=
while getopts :dqut: option; do
  case $option in
    d | q | u) options+=("-$option") ;;
    t) prefix=$OPTARG ;;
    *) exec /usr/bin/mktemp "$@" ;; # such as -p, which names a folder
  esac
done
shift $((OPTIND - 1))

if [[ $prefix || $# == 0 ]]; then
  set -- "${TMPDIR%/}/${prefix:-tmp}.XXXXXXXXXX" "$@"
fi
exec /usr/bin/mktemp "${options[@]}" -- "$@"
