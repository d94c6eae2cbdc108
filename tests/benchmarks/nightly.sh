#!/bin/sh
# In the crontab:  0 2 * * *  cd ~/project && nightly.sh
set -e
prompt=$(cat prompt.md)
work=$(mktemp -d)
git show-ref -q --verify refs/heads/nightly || git branch nightly
git worktree add -q "$work" nightly
(cd "$work" && claude -p --permission-mode acceptEdits "$prompt")
git -C "$work" add -A
git -C "$work" commit -q -m "Nightly changes"
git worktree remove "$work"
