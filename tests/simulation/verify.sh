#!/bin/sh
# Stands for a project's tests, which fail while it has a change that another commit has banned.
for ban in banned/*; do
  if [ -e "work/${ban#banned/}" ]; then
    echo "error: $ban"
    exit 1
  fi
done
