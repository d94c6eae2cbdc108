"""A file that has changed since the editor opened it. No version is destroyed."""

import pytest

from routines_runner.web.site import routine_url
from tests.web.editing import Editor
from tests.web.serving import words

FILE = "---\nmodel: haiku\nbudget: 1\n---\nReview.\n"


@pytest.fixture
def file(world):
    return world.repo.write(".claude/routines/job.md", FILE)


@pytest.fixture
def personal(home):
    (file := home / ".claude/routines/team/job.md").parent.mkdir(parents=True)
    file.write_text(FILE)
    return file


def test_edits_to_neighbouring_keys_are_merged(world, user, file):
    editor = Editor(user, world).type(budget="2")
    file.write_text(FILE.replace("haiku", "opus"))
    assert "Merge and save" in editor.post("compare").json["dialog"]
    editor.merge()
    editor.press_save()
    assert file.read_text() == "---\nmodel: opus\nbudget: 2\n---\nReview.\n"


@pytest.mark.parametrize(("winner", "kept", "copied"), [("mine", 2, 3), ("theirs", 3, 2)])
def test_the_version_that_gives_way_is_on_the_editors_page(world, user, file, winner, kept, copied):
    editor = Editor(user, world).type(budget="2", prompt="Rest.")
    file.write_text("---\nmodel: opus\nbudget: 3\n---\nReview.\n")
    assert editor.merge(winner) == f"---\nmodel: opus\nbudget: {kept}\n---\nRest.\n"
    page = words(user.get(f"{routine_url(world.project.id, 'job')}/edit"))
    assert f"budget: {copied}" in page.partition("Earlier versions")[2]


def test_a_choice_does_not_cover_a_version_that_came_behind_its_dialog(world, user, file):
    editor = Editor(user, world).type(budget="2")
    file.write_text(FILE.replace("1", "3"))
    seen = editor.post("compare").json["theirs"]["version"]
    file.write_text(FILE.replace("1", "4"))
    assert "changed on disk once more" in editor.post("merge", seen=seen).error


def test_a_deleted_personal_routine_is_written_again_where_it_was(world, user, personal):
    editor = Editor(user, world, "team-job").type(budget="2")
    personal.unlink()
    editor.merge()
    editor.press_save()
    assert personal.read_text() == FILE.replace("1", "2")
    assert not world.project.routines.exists()


def test_a_deleted_file_is_not_saved_over_its_personal_namesake(world, user, personal):
    own = world.repo.write(".claude/routines/team/job.md", FILE)
    editor = Editor(user, world, "team-job").type(budget="2")
    own.unlink()
    assert "changed on disk" in editor.post("save").error
    editor.merge()
    editor.press_save()
    assert (own.read_text(), personal.read_text()) == (FILE.replace("1", "2"), FILE)


def test_a_personal_file_is_not_saved_over_the_projects_namesake(world, user, personal):
    editor = Editor(user, world, "team-job").type(budget="2")
    own = world.repo.write(".claude/routines/team/job.md", FILE)
    assert "now has its own team-job" in editor.post("save").error
    assert own.read_text() == FILE
