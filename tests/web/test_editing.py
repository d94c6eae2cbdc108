"""What the editor does to a file."""

import os
import re

import pytest

from routines_runner.definition.rewriting import with_prompt, with_value, written_values
from routines_runner.web.site import routine_url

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


@pytest.mark.parametrize(
    ("key", "value", "old", "new"),
    [
        ("frequency", "hourly", "daily:02:00", "hourly"),
        ("frequency", "*/5 * * * *", "daily:02:00", '"*/5 * * * *"'),
        ("frequency", "", "Schedule: daily:02:00  ", ""),
        ("budget", "", "budget: 2\n", ""),
        ("model", "opus", "budget: 2\n", "budget: 2\nmodel: opus\n"),
        (
            "allowed_tools",
            "Read, Grep",
            "\n  - Read\n  # for the suite\n  - Bash(pytest *)",
            " Read, Grep\n  # for the suite",
        ),
    ],
)
def test_a_row_changes_its_own_key_and_nothing_else(key, value, old, new):
    assert with_value(FILE, key, value) == FILE.replace(old, new)


@pytest.mark.parametrize("text", [FILE, "Only a prompt.\n", "\n---\n  model: a\n---\nGo.\n"])
@pytest.mark.parametrize("value", ["Fix: this # too", "'x", 'a "b" \\n', "null", "[a]", "日本語"])
def test_any_text_in_a_row_is_read_back_as_typed(text, value):
    changed = with_value(with_value(text, "description", value), "description", value)
    assert written_values(changed) == written_values(text) | {"description": value}


def test_a_row_cannot_add_another_key():
    assert "permissions" not in written_values(with_value(FILE, "model", "a\npermissions: full"))


def test_a_prompt_is_never_taken_for_frontmatter():
    assert with_prompt(FILE, "New.\n---\nMore.") == FILE.replace("Review.", "New.\n---\nMore.")
    assert written_values(with_prompt("Old.", "---\nmodel: a\n---\nGo.")) == {}


def test_saving_writes_the_file_and_arms_nothing(world, save):
    assert save("team/日報 #1?").json["go"] == routine_url(world.project.id, "team-日報 #1?")
    assert (world.project.routines / "team/日報 #1?.md").read_text() == FILE
    assert world.store.switches.all() == []
    assert "exists already" in save("team-日報 #1?").error


def test_saving_leaves_an_armed_cadence_alone_and_says_so(world, save, version):
    armed = world.arm()
    assert "routines enable job" in save("job", version=version("job")).json["message"]
    assert world.switch() == armed


def test_a_file_keeps_its_line_ends_its_mark_and_its_mode(world, save, version):
    def as_on_windows(text):
        return text.replace("\n", "\r\n").encode("utf-8-sig")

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
