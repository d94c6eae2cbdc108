"""What the editor's fields show, and what they write."""

import pytest

from routines_runner.definition.document import parse_document
from routines_runner.definition.keys import read_keys
from routines_runner.definition.rewriting import with_keys_from_the_prompt
from routines_runner.views.pages import rows
from tests.web.editing import Editor, plain


def test_a_problem_is_noted_at_its_row_or_else_at_the_file(world, user):
    world.write()
    notes = Editor(user, world).type(budget="lots", retries="many").preview()["notes"]
    assert notes.keys() == {"budget", "file"}
    assert ("'lots'" in plain(notes["budget"]), "'many'" in plain(notes["file"])) == (True, True)


def test_a_name_that_is_still_switched_on_is_noted_at_the_name(world, user):
    world.arm()
    (world.project.routines / "job.md").unlink()
    preview = user.post(f"/projects/{world.project.id}/preview", {"name": "job", "text": "Go."})
    assert "still switched on" in preview.json["notes"]["name"]


def test_a_default_is_what_the_row_would_come_to_if_it_were_emptied(world, user):
    world.repo.write(".claude/routines/_base.md", "---\npermissions: read-only\nbudget: 3\n---\n")
    world.write(extends="base", permissions="full")
    assert Editor(user, world).preview()["defaults"] == {
        "frequency": "on demand",
        "timezone": "UTC",
        "engine": "claude",
        "model": "the engine's choice",
        "permissions": "Only read",
        "worktree": "Your live checkout",
        "budget": "$3.00",
        "timeout": "30m",
    }


@pytest.mark.parametrize(
    "script",
    [
        "make test",
        'echo "a  b" # why',
        "[ -f x ] && echo 'y: z'",
        "cat <<END\n---\n\n  # no comment\nEND",
    ],
)
@pytest.mark.parametrize("old", ["", "command: ls\n", "command: |\n  ls\n  pwd\n"])
def test_a_command_is_written_to_the_letter(script, old):
    text = rows.changed(f"---\n{old}timeout: 5m\n---\n", {"command": script}, {}, {})
    written = read_keys(parse_document(text, ""))
    assert (written.values, written.problems) == ({"command": script, "timeout": 300}, [])
    assert rows.values_in(text)["command"] == script


@pytest.mark.parametrize(("zone", "shown"), [("UTC", "00:00 "), ("Asia/Kolkata", "05:30 ")])
def test_next_times_are_in_the_browsers_zone_and_the_schedules(world, user, zone, shown):
    world.write(frequency="daily:09:00", timezone="Asia/Tokyo")
    user.headers["Cookie"] += f"; routines-zone={zone}"
    html = Editor(user, world).preview()["html"]
    assert (html.count(shown), html.count("09:00 in Asia/Tokyo")) == (3, 3)


def test_frontmatter_in_the_prompt_is_asked_about(world, user):
    world.write()
    editor = Editor(user, world).type(prompt="---\nbudget: 1\n---\nGo.")
    assert "budget would set nothing" in plain(editor.preview()["notes"]["prompt"])
    assert "budget would set nothing" in editor.press_save()


def test_frontmatter_in_the_prompt_can_be_moved_to_the_top():
    text = "---\nschedule: 1h\nmodel: opus\n---\n---\nfrequency: 2h\nenv:\n  A: b\n---\nGo.\n"
    moved = "---\nmodel: opus\nfrequency: 2h\nenv:\n  A: b\n---\nGo.\n"
    assert with_keys_from_the_prompt(text) == moved
