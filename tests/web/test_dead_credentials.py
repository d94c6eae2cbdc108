"""A token or a webhook secret that was replaced or revoked opens nothing, wherever it has been."""

import hmac
import shutil
import sqlite3
from contextlib import closing

import pytest

from routines_runner.operations import routine_files
from routines_runner.store.database import Database
from routines_runner.store.schema import MIGRATIONS
from tests.support.repo import Repo

pytestmark = pytest.mark.usefixtures("no_daemon")


@pytest.fixture
def opens(stranger):
    """Whether the server knows a token or a secret, whatever it then does with the request."""

    def opens(issued):
        signature = hmac.new(issued["token"].encode(), b"{}", "sha256").hexdigest()
        reply = stranger.post(
            issued["url"],
            b"{}",
            Authorization=f"Bearer {issued['token']}",
            X_GitHub_Event="ping",
            X_GitHub_Delivery="1",
            X_Hub_Signature_256=f"sha256={signature}",
        )
        return reply.status != 401

    return opens


@pytest.fixture(params=["job", "--github"])
def subject(request, world):
    world.arm()
    return request.param


def create(repo, subject):
    return repo.json("token", "create", subject)


def moved(repo):
    return Repo(repo.root.rename(repo.root.with_name("moved")))


def moved_to_another_disk(repo):
    """Its state follows only with `enable --moved`."""
    copy = Repo(shutil.copytree(repo.root, repo.root.with_name("moved")))
    shutil.rmtree(repo.root)
    return copy


def test_after_a_move_a_new_one_replaces_the_old_at_its_url(repo, subject, opens):
    old = create(repo, subject)
    new = create(moved(repo), subject)
    assert (opens(old), opens(new), new["url"]) == (False, True, old["url"])


def test_after_a_move_revoking_leaves_none(repo, subject, opens):
    old = create(repo, subject)
    repo = moved(repo)
    new = create(repo, subject)
    repo.routines("token", "revoke", subject)
    assert (opens(old), opens(new), repo.json("token", "list")) == (False, False, [])


def test_one_made_before_the_move_is_confirmed_replaces_the_old(repo, subject, opens):
    old = create(repo, subject)
    repo = moved_to_another_disk(repo)
    new = create(repo, subject)
    repo.routines("enable", "--moved")
    assert (opens(old), opens(new)) == (False, True)


def test_confirming_a_move_does_not_undo_a_revocation(repo, subject, opens):
    old = create(repo, subject)
    repo = moved_to_another_disk(repo)
    create(repo, subject)
    repo.routines("token", "revoke", subject)
    repo.routines("enable", "--moved")
    assert not opens(old)


def test_one_made_after_a_revocation_has_the_same_url(repo, subject, opens):
    old = create(repo, subject)
    repo.routines("token", "revoke", subject)
    new = create(repo, subject)
    assert (opens(old), opens(new), new["url"]) == (False, True, old["url"])


def test_after_a_rename_a_new_token_replaces_the_old_at_its_url(world, repo, opens):
    world.arm()
    old = create(repo, "job")
    repo.routines("rename", "job", "chore")
    new = create(repo, "chore")
    assert (opens(old), opens(new), new["url"]) == (False, True, old["url"])


def test_a_new_routine_with_the_old_name_leaves_the_renamed_ones_token_alone(world, repo, opens):
    world.arm()
    renamed = create(repo, "job")
    repo.routines("rename", "job", "chore")
    world.write("job")
    new = create(repo, "job")
    assert (opens(renamed), opens(new)) == (True, True)


def test_a_rename_after_git_mv_keeps_the_newer_token(world, repo, opens):
    world.arm()
    old = create(repo, "job")
    repo.git("mv", ".claude/routines/job.md", ".claude/routines/chore.md")
    new = create(repo, "chore")
    repo.routines("rename", "job", "chore")
    assert (opens(old), opens(new)) == (False, True)


def test_a_routine_keeps_its_token_when_it_takes_a_deleted_ones_name(world, repo, opens):
    world.arm()
    world.write("chore")
    kept = create(repo, "job")
    create(repo, "chore")
    routine_files.delete(world.ctx, "chore")
    repo.git("mv", "-f", ".claude/routines/job.md", ".claude/routines/chore.md")
    repo.routines("rename", "job", "chore")
    assert opens(kept)


def test_a_file_name_in_another_letter_case_gets_no_second_token(world, repo, opens):
    world.arm()
    old = create(repo, "job")
    repo.git("mv", ".claude/routines/job.md", ".claude/routines/Job.md")
    new = create(repo, "Job")
    assert (opens(old), opens(new)) == (False, True)


def test_an_upgrade_keeps_only_the_newest_of_those_stored(tmp_path):
    file = tmp_path / "state.db"
    with closing(Database(file, MIGRATIONS[:2])) as old:
        old.execute("INSERT INTO projects (id, path, token) VALUES ('p', '/p', '')")
        for id, routine, made in (("newer", "job", 2), ("older", "job", 1), ("only", "other", 0)):
            old.execute("INSERT INTO tokens VALUES (?, 'p', ?, 'hash', ?)", id, routine, made)
            old.execute("INSERT INTO webhooks VALUES (?, 'p', 'secret', ?)", id, made)
    with closing(Database(file)) as new:
        assert {row["id"] for row in new.rows("SELECT id FROM tokens")} == {"newer", "only"}
        assert {row["id"] for row in new.rows("SELECT id FROM webhooks")} == {"newer"}


@pytest.mark.parametrize(
    "insert",
    [
        "INSERT INTO tokens SELECT 'twin', project, routine, hash, created_at, 0 FROM tokens",
        "INSERT INTO webhooks SELECT 'twin', project, secret, created_at, 0 FROM webhooks",
    ],
)
def test_the_state_file_refuses_a_second(world, repo, insert):
    world.arm()
    create(repo, "job")
    create(repo, "--github")
    with pytest.raises(sqlite3.IntegrityError):
        world.store.database.execute(insert)
