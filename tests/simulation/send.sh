#!/bin/sh
# Stands for an action's command. It writes what it really sends to the ledger.
fault=
[ -e "$SIM_WORLD/mail-fault" ] && read -r fault < "$SIM_WORLD/mail-fault"
case $fault in
  refuses) exit 1 ;;
  busy) exit 75 ;;
  dies-before) kill -KILL $$ ;;
esac
read -r text
echo "$SIM_CLONE|mail $ROUTINE_ACTION_KEY|$text" >> "$SIM_WORLD/deeds"
[ "$fault" != dies-after ] || kill -KILL $$
