"""Five routines work for a fortnight while the base moves, and then one person reviews it all."""

import subprocess

import pytest

from tests.proposals.agent import says

DAY = 86_400
ITEMS = "seq $(cat ~/round) | head -6"
# The project's tests: a file `uses-X` needs the file `X`.
CHECK = 'for f in uses-*; do [ ! -e "$f" ] || cat "${f#uses-}" || exit 1; done'
# Each piece of work leaves a file of its own, and its name in a ledger outside the repository.
WORK = """
token=$ROUTINE_NAME-${ROUTINE_ITEM:-$(cat ~/round)}
case $ROUTINE_NAME in
  features) echo "$token" >> CHANGES ;;
  notes) echo "$token" >> NOTES ;;
  tests) touch "uses-lib$ROUTINE_ITEM" ;;
  unused) rm "lib$((ROUTINE_ITEM + 5))" ;;
esac
touch "work-$token"
echo "$token" >> ~/ledger
"""
# The agent keeps both sides of a conflict, and follows a rename when it is asked to mend.
AGENT = f"""
[ -n "$ROUTINE_NAME" ] || exit 0
cat > ~/prompt
for file in CHANGES NOTES; do grep -v '^[<=>]' $file > kept; mv kept $file; done
if [ -z "$ROUTINE_REPLY" ]; then
{WORK}
elif grep -q 'lib1: No such file' ~/prompt; then
  mv uses-lib1 uses-core
fi
{says("ok").replace("echo", "printf %s")}
"""
ROUTINES = {
    "features": {"for_each": ITEMS},
    "notes": {},
    "tests": {"for_each": ITEMS},
    "unused": {"for_each": ITEMS, "command": WORK},
    "stamps": {"command": WORK},
}


def go_away(repo, home, crank):
    libraries = {f"lib{number}": f"{number}\n" for number in range(1, 12)}
    repo.commit({"CHANGES": "Changes\n", "NOTES": "Notes\n", **libraries})
    for name, keys in ROUTINES.items():
        body = "" if "command" in keys else "Work."
        crank.enable(name, body, frequency="2d", worktree=True, verify=CHECK, **keys)
    for number in range(1, 8):
        (home / "round").write_text(str(number))
        crank.turn(number * 2 * DAY + 60)
        if number == 3:
            repo.git("mv", "lib1", "core")
            repo.git("commit", "-qm", "Rename lib1")
        if number % 2 == 0:
            repo.commit({"NOTES": (repo.root / "NOTES").read_text() + f"colleague-{number}\n"})


def waiting(repo):
    entries = [entry for entry in repo.json("inbox") if entry["kind"] == "proposal"]
    return {(entry["routine"], entry["item"]): entry["id"] for entry in entries}


def tokens(repo, revision):
    names = repo.git("ls-tree", "--name-only", revision).split()
    return {name.removeprefix("work-") for name in names if name.startswith("work-")}


def passes(repo, commit, folder):
    folder.mkdir()
    script = f"git -C '{repo.root}' archive {commit} | tar -x && {CHECK}"
    done = subprocess.run(["sh", "-c", script], cwd=folder, check=False, capture_output=True)
    return done.returncode == 0


@pytest.mark.slow
@pytest.mark.exhaustive
def test_after_the_review_the_base_passes_and_no_change_is_lost(repo, home, crank, program):
    program("claude", AGENT)
    go_away(repo, home, crank)
    assert len(waiting(repo)) == 20
    before_the_review = repo.git("rev-parse", "main")

    said = repo.routines("accept", "--all", code=1).err
    left = waiting(repo)
    in_text = {("features", item) for item in "23456"}
    with_the_base = ("tests", "1")
    with_another = ("tests", "6")  # which needs the file that a proposal of `unused` removes
    assert left.keys() == {*in_text, with_the_base, with_another}, said

    for key in [("features", "2"), ("features", "3"), with_the_base]:
        repo.routines("reply", left[key], "--mend")
        repo.routines("accept", waiting(repo)[key])
    repo.routines("reject", left[with_another])

    places = repo.git("reflog", "--format=%H", "main").split()
    for commit in places[: places.index(before_the_review)]:
        assert passes(repo, commit, home / commit), "the base was broken on the way"
    merged = tokens(repo, "main")
    branches = repo.git("branch", "--format=%(refname)", "--list", "routines/*").split()
    still_waiting = {token for branch in branches for token in tokens(repo, branch)} - merged
    assert still_waiting == {"features-4", "features-5", "features-6"}
    assert merged | still_waiting | {"tests-6"} == set((home / "ledger").read_text().split())
    assert repo.git("show", "main:CHANGES").split()[1:] == [f"features-{n}" for n in (1, 2, 3)]
    notes = {f"notes-{n}" for n in range(1, 8)} | {f"colleague-{n}" for n in (2, 4, 6)}
    assert set(repo.git("show", "main:NOTES").split()[1:]) == notes
    assert "<<<<<<<" not in repo.git("log", "--patch", "--branches")
