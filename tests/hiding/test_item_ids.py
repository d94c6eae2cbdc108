"""An item is the same on every machine, and its id holds no credential."""

import json

import pytest

from routines_runner.models.records import ItemRecord, ItemState
from routines_runner.operations.projects import open_project, registered
from routines_runner.system.secrets import remove_secret, set_secret
from routines_runner.system.text import hashed
from tests.support.secrets import TOKEN, files_holding

PATH = "src/admin/views.py"
WORKS = {"command": 'echo "$ROUTINE_ITEM_ID" >> ~/done; echo a > a', "for_each": "cat ~/items"}


def done(home):
    return (home / "done").read_text().splitlines()


@pytest.mark.parametrize("secret", ["admin", "us-east-1", "production"])
def test_an_unrelated_secret_changes_neither_the_id_nor_the_branch(repo, home, secret):
    set_secret("UNRELATED", secret)
    (home / "items").write_text(f"{secret}.py")
    repo.routine("job", worktree=True, **WORKS)
    assert repo.trigger("job")["item"] == f"{secret}.py"
    assert repo.git("branch", "--list", "routines/*") == f"routines/job--{secret}.py"


@pytest.mark.parametrize(("secret", "item"), [("admin", PATH), (TOKEN, f"job-{TOKEN}")])
@pytest.mark.parametrize("first_has_it", [True, False])
def test_a_teammate_with_other_secrets_does_not_run_the_item_again(
    team, home, secret, item, first_has_it
):
    (home / "items").write_text(item)
    ann, bob = team.of_two(**WORKS)
    with (ann if first_has_it else bob).machine():
        set_secret("KEY", secret)
    for member in (ann, bob, ann):
        team.advance(hours=1)
        member.turn()
    assert done(home) == [item]


@pytest.mark.parametrize(
    ("stored", "item"),
    [
        (True, f"job-{TOKEN}"),
        (False, f"https://me:{TOKEN}@example.com/1"),
        (False, f"https://example.com/1?access_token={TOKEN}"),
        (False, f"ghp_{TOKEN}"),
    ],
)
def test_a_credential_in_an_id_is_not_pushed(team, home, stored, item):
    (home / "items").write_text(item)
    ann = team.of_one(worktree=True, deliver="push", **WORKS)
    if stored:
        with ann.machine():
            set_secret("KEY", TOKEN)
    team.advance(hours=1)
    assert (ann.turn(), done(home)) == ("succeeded", [item])
    assert TOKEN not in team.remote.git("for-each-ref") + json.dumps(team.record())


def test_a_secret_that_the_routine_prints_into_an_id_is_in_no_file(repo):
    set_secret("KEY", "swordfish")
    repo.routine("job", command="true", for_each="echo job-$KEY", secrets=["KEY"])
    repo.trigger("job")
    assert files_holding("swordfish") == []


def test_items_that_differ_only_in_a_credential_are_two(repo, home):
    (home / "items").write_text("https://a:one@example.com\nhttps://a:two@example.com")
    repo.routine("job", **WORKS)
    repo.trigger("job")
    assert len(done(home)) == 2


@pytest.mark.parametrize("is_still_a_secret", [True, False])
def test_an_item_that_an_earlier_release_did_under_a_hidden_id_stays_done(
    repo, home, is_still_a_secret
):
    set_secret("PGUSER", "admin")
    (home / "items").write_text(PATH)
    repo.routine("job", **WORKS)
    ctx = registered(open_project(repo.root))
    id = f"src/[redacted]/views.py {hashed(PATH)[:4]}"
    ctx.store.items.add(
        ItemRecord(project=ctx.project.id, routine="job", item=id, state=ItemState.DONE)
    )
    if not is_still_a_secret:
        remove_secret("PGUSER")
    assert repo.trigger("job")["reason"] == "gate"


def test_an_item_stays_done_when_part_of_its_id_becomes_a_secret(repo, home):
    (home / "items").write_text(f"job-{TOKEN}")
    repo.routine("job", **WORKS)
    repo.trigger("job")
    set_secret("KEY", TOKEN)
    assert repo.trigger("job")["reason"] == "gate"
