"""What the editor does to a file."""

import os
import re

import pytest

from routines_runner.operations import switches
from routines_runner.views.pages import rows
from routines_runner.web.site import routine_url
from tests.support.repo import Repo
from tests.support.world import World

FILE = """\
---
# Why it exists.
Schedule: daily:02:00  # before the office opens
allowed_tools:
  - Read
  # for the suite
  - Bash(pytest *)

# Keep this low.
budget: 2
---
Review.
"""


@pytest.fixture
def save(world, user):
    def save(name, text=FILE, **fields):
        return user.post(
            f"/projects/{world.project.id}/save", {"name": name, "text": text} | fields
        )

    return save


@pytest.fixture
def version(world, user):
    def version(name):
        page = user.get(f"{routine_url(world.project.id, name)}/edit").text
        return re.search(r'data-version="(\w+)"', page)[1]

    return version


def test_saving_writes_the_file_and_arms_nothing(world, save):
    assert save("team/日報 #1?").json["go"] == routine_url(world.project.id, "team-日報 #1?")
    assert (world.project.routines / "team/日報 #1?.md").read_text() == FILE
    assert world.store.switches.all() == []
    assert "exists already" in save("team-日報 #1?").error


def test_typing_in_a_row_and_in_the_file_at_once_loses_neither():
    typed = FILE.replace("Review.", "First, review.").replace("budget: 2", "budget: 5")
    changes = {"prompt": "Review. Then rest.", "budget": "3", "model": "opus"}
    crossed = {"prompt": "Review.", "budget": "2", "model": ""}
    values = rows.values_in(rows.changed(typed, changes, crossed, {}))
    assert [values[key] for key in changes] == ["First, review. Then rest.", "5", "opus"]
    assert rows.changed("Go. A", {"prompt": "Go. B"}, {"prompt": "Go."}, {}) == "Go. A B"


@pytest.mark.parametrize(
    ("key", "value"), [("frequency", "2h"), ("allowed_tools", "Read, Grep"), ("budget", "3")]
)
@pytest.mark.parametrize(
    "typing", [("Review.", "Rest."), ("# Why it exists.", "model: opus\ntimeout: 5m\n# Why.")]
)
def test_a_row_that_was_empty_while_the_file_was_typed_in_gets_its_key_back(key, value, typing):
    typed = rows.changed(FILE, {key: ""}, {}, {}).replace(*typing)
    directly = rows.changed(FILE.replace(*typing), {key: value}, {}, {})
    assert rows.changed(typed, {key: value}, {}, {key: FILE}) == directly


def test_a_key_is_not_put_back_into_the_middle_of_another():
    earlier, typed = "---\na: 1\nbudget: 2\nb: 1\n---\n", "---\nallowed_tools:\n- A\n- B\n---\n"
    wanted = typed.replace("B\n", "B\nbudget: 3\n")
    assert rows.changed(typed, {"budget": "3"}, {}, {"budget": earlier}) == wanted


def test_a_routine_that_follows_the_remote_waits_for_a_push(world, save, version, tmp_path):
    text = "---\nfrequency: 1h\nfollow: remote\ncommand: 'true'\n---\n"
    assert "once it is pushed to the remote's default" in save("job", text).json["message"]
    world.repo.commit({".claude/routines/job.md": text})
    world.repo.git("clone", "-q", "--bare", ".", tmp_path / "remote.git")
    world.repo.git("remote", "add", "origin", tmp_path / "remote.git")
    world.repo.git("fetch", "-q")
    routine = world.ctx.library.require("job").valid()
    switch, _ = switches.arm(world.ctx, routine, routine.triggers, pin=False)
    world.store.switches.update(switch, upstream="origin/main")
    asked = save("job", text, changes={"frequency": "2h"}, version=version("job"), agreed="").json
    assert "Once it is pushed to origin/main, job " in asked["dialog"]
    assert "Save and apply" not in asked["dialog"]


def test_a_personal_routine_is_saved_where_it_is(world, user, save, version, home, tmp_path):
    (file := home / ".claude/routines/job.md").parent.mkdir(parents=True)
    file.write_text(FILE)
    other = World(Repo.create(tmp_path / "other"))
    routine = other.ctx.library.require("job").valid()
    switches.arm(other.ctx, routine, routine.triggers, pin=False)
    assert "/edit" in user.get(routine_url(world.project.id, "job")).text
    message = save("job", version=version("job"), changes={"budget": "1"}).json["message"]
    assert message.startswith("Saved ~/.claude/routines/job.md.\nIt is on in other too")
    assert file.read_text() == FILE.replace("budget: 2", "budget: 1")
    assert not world.project.routines.exists()


def test_what_check_rejects_is_neither_previewed_as_valid_nor_saved(world, user, save, version):
    world.write("first")
    world.write("second", after="first")
    world.repo.routine("child", extends="first", effort="high")
    file = world.project.routines / "first.md"
    valid = file.read_text()
    for keys in (
        "after: nobody",
        "after: second",
        "cwd: nowhere",
        "worktree: true\nbase: mian",
        "command: ls",
    ):
        draft = {"name": "first", "text": f"---\n{keys}\n---\nGo.", "version": version("first")}
        notes = user.post(f"/projects/{world.project.id}/preview", draft).json["notes"]
        refusal = save(**draft).error
        assert ("".join(notes.values()).count('class="error"'), file.read_text()) == (1, valid)
        file.write_text(draft["text"])
        assert refusal in world.repo.routines("check", code=1).out
        file.write_text(valid)


def test_a_file_keeps_its_line_ends_its_mark_and_its_mode(world, save, version):
    def as_on_windows(text):  # and then added to elsewhere
        return text.replace("\n", "\r\n", 5).encode("utf-8-sig")

    file = world.repo.write(".claude/routines/job.md", as_on_windows(FILE))
    file.chmod(0o600)
    assert save("job", version=version("job"), changes={"budget": "3"}).status == 200
    assert file.read_bytes() == as_on_windows(FILE.replace("budget: 2", "budget: 3"))
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_file_that_changed_on_disk_is_not_overwritten(world, save, version):
    world.write()
    opened = version("job")
    file = world.repo.write(".claude/routines/job.md", "Edited elsewhere.")
    assert "changed on disk" in save("job", version=opened).error
    assert file.read_text() == "Edited elsewhere."
    file.unlink()
    assert "changed on disk" in save("job", version=opened).error
    assert (save("job", version="gone").status, file.read_text()) == (200, FILE)


def test_an_invalid_or_oversized_file_is_not_saved(world, save):
    assert "job.md:10: budget:" in save("job", changes={"budget": "lots"}).error
    assert "1 MB" in save("job", "x" * 1_000_001).error
    assert not world.project.routines.exists()


def test_nothing_outside_the_routines_folder_is_read_or_written(world, user, save, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "private.md").write_text("Private words.")
    world.write()
    (world.project.routines / "linked").symlink_to(outside)
    (world.project.routines / "alias.md").symlink_to(outside / "private.md")
    for name in ("../x", f"{outside}/x", "linked/x", "a/../../x", "x\0", ""):
        assert save(name).status == 400
    assert "links out" in save("alias", version="any").error
    for url in ("alias", "alias/edit", "..%2F..%2FREADME/edit"):
        reply = user.get(f"/projects/{world.project.id}/routines/{url}")
        assert "Private words" not in reply.text
        assert "A project" not in reply.text
    assert user.get("/static/../app.py").status == 404
    assert [file.name for file in outside.iterdir()] == ["private.md"]


def test_a_file_whose_name_ends_in_a_space_is_the_one_that_is_saved(world, save, version):
    plain, spaced = (world.repo.write(f".claude/routines/{n}.md", "Same.") for n in ("a", "a "))
    save("a ", version=version("a "))
    assert (plain.read_text(), spaced.read_text()) == ("Same.", FILE)


def test_a_pasted_byte_order_mark_does_not_turn_the_keys_into_a_prompt(world, save):
    save("job", f"\ufeff{FILE}", changes={"budget": "3"})
    assert (world.project.routines / "job.md").read_text() == FILE.replace(": 2", ": 3")


@pytest.mark.parametrize(
    "make", [lambda f: f.symlink_to(f), lambda f: f.symlink_to("gone.md"), os.mkfifo]
)
def test_what_is_not_a_file_has_a_page_and_is_not_edited(world, user, save, make):
    world.write()
    make(world.project.routines / "odd.md")
    url = routine_url(world.project.id, "odd")
    assert (user.get(url).status, user.get(f"{url}/edit").status) == (200, 400)
    assert "is not a file that can be read" in save("odd", version="any").error


def test_a_name_that_a_file_or_a_folder_is_in_the_way_of_is_refused(world, save):
    world.repo.write(".claude/routines/notes", "")
    (world.project.routines / "box.md").mkdir()
    assert "notes is not a folder" in save("notes/daily").error
    assert "box.md exists already; move it" in save("box").error


def test_a_try_says_what_it_may_cost_before_it_starts(world, user):
    def offer(text):
        return user.post(f"/projects/{world.project.id}/try/offer", {"name": "job", "text": text})

    assert "may cost up to <b>$2.00</b>" in offer(FILE).json["dialog"]
    assert re.search(r"has no <code>budget</code>.*cost\. That", offer("Go.").json["dialog"])
    assert "job.md:10: budget:" in offer(FILE.replace(": 2", ": lots")).error
    assert world.store.runs.all() == []
