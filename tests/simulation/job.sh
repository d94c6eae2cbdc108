#!/bin/sh
# Stands for every routine's command, and under the name `claude` for its agent. It writes what it
# really does to the ledger, which the runner knows nothing of.
if [ "$1" = --version ]; then
  echo "2.1.0 (Claude Code)"
  exit
fi

token=$ROUTINE_RUN_ID-$ROUTINE_ATTEMPT
cost=0
case $0 in *claude) cost=0.25 ;; esac

# The agent keeps both sides of a conflict.
if [ $cost != 0 ] && [ -f .git ] && grep -q '^<<<<<<<' contested.txt; then
  grep -v '^[<=>]' contested.txt > resolved.txt
  mv resolved.txt contested.txt
fi

changed=
if [ "$SIM_CHANGE" != nothing ]; then
  [ -d work ] || mkdir work
  echo "$token" > "work/$token"
  changed=yes
fi
if [ "$SIM_CHANGE" = contested ] && [ -f .git ]; then
  echo "$token" > contested.txt
fi

gate_lines=0
broken_gate_lines=0
IFS='
'
for line in $ROUTINE_GATE_OUTPUT; do
  case $line in
    src/*.py) gate_lines=$((gate_lines + 1)) ;;
    "("*")") ;;
    *) broken_gate_lines=$((broken_gate_lines + 1)) ;;
  esac
done

ending=$SIM_ENDING
if [ "$ending" = succeed ] && [ -n "$IS_VERIFIED" ] && ! verify.sh > /dev/null; then
  ending=fail
fi

# It asks for one action, or withdraws one. Every routine with actions has `mail`.
label= text= block=
if [ -n "$HAS_ACTIONS" ] && [ -n "$SIM_REQUEST" ]; then
  IFS=' ' read -r manner action topic <<END
$SIM_REQUEST
END
  case $HAS_ACTIONS in *"$action"*) ;; *) action=mail ;; esac
  key=${ROUTINE_NAME%"${ROUTINE_NAME#?}"}
  [ "$KEYS_ARE" = shared ] || key=$key-$SIM_CLONE
  key=$key-$topic
  label="$action $key"
  withdraws=false
  case $manner in
    ask) text="Text of $token" ;;
    repeat) text="The usual text" ;;
    withdraw) text=withdrawn withdraws=true ;;
  esac
  quote='"'
  [ $cost = 0 ] || quote='\"'
  block="<routine-action name=$quote$action$quote key=$quote$key$quote title=${quote}Found$quote"
  block="$block withdraw=$quote$withdraws$quote>\\n$text\\n</routine-action>\\n"
fi

printf '%s|' "$SIM_CLONE" "$ROUTINE_NAME" "$ROUTINE_RUN_ID" "$token" "$ROUTINE_TRIGGER" \
  "$ROUTINE_DUE_AT" "$ROUTINE_ITEM_ID" "${#ROUTINE_ITEM}" "$gate_lines" "$broken_gate_lines" \
  "$changed" "$cost" "$ending" "$label" "$text" >> "$SIM_WORLD/jobs"
echo >> "$SIM_WORLD/jobs"

status=ok
[ "$SIM_ENDING" = ask ] && status=ask
answer="${block}Routine-Status: $status\\nRoutine-Summary: Did $token"

if [ $cost = 0 ]; then
  printf "Answer of $token\\n$answer\\n"
  [ "$SIM_ENDING" != fail ]
  exit
fi

# Like the real one, it reports all that its session has cost.
session=$token
for argument; do
  [ "$previous" = --resume ] && session=$argument
  case $argument in --resume=*) session=${argument#*=} ;; esac
  previous=$argument
done
echo >> "$SIM_WORLD/session-$session"
cents=0
while read -r _; do cents=$((cents + 25)); done < "$SIM_WORLD/session-$session"

is_error=false
[ "$SIM_ENDING" = fail ] && is_error=true
printf '{"type": "system", "subtype": "init", "session_id": "%s", "model": "stub"}\n' "$session"
printf '{"type": "result", "is_error": %s, "api_error": "unexpected_response", "num_turns": 1, ' $is_error
printf '"total_cost_usd": %s, "result": "%s"}\n' "${cents}e-2" "Answer of $token\\n$answer"
