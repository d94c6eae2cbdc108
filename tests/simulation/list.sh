#!/bin/sh
# Stands for `for_each`. It lists the tickets, or the owner's commits since the last success.
if [ "$1" = commits ]; then
  git log --format=%s "$ROUTINE_COMMIT" ${ROUTINE_LAST_COMMIT:+--not "$ROUTINE_LAST_COMMIT"} |
    sed -n 's/^Note \(n[0-9]*\)$/\1 \1/p'
else
  cat "$SIM_WORLD/tickets"
fi | while read -r id line; do
  echo "$SIM_CLONE|$ROUTINE_NAME|$ROUTINE_RUN_ID|$id" >> "$SIM_WORLD/listings"
  echo "$line"
done
