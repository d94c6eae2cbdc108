"""What the editor says before it saves, and that the scheduler then does just that."""

from datetime import timedelta

import pytest

from routines_runner.definition.grants import grant_for
from routines_runner.models.runs import Request
from routines_runner.operations import switches
from routines_runner.triggers.later import queue_later
from tests.support.repo import Repo
from tests.support.world import World
from tests.web.editing import Editor, plain

pytestmark = pytest.mark.usefixtures("no_daemon")


@pytest.fixture
def variant(world):
    """It is on, and `job`, which is off, is its base."""
    world.write(permissions="read-only")
    world.arm("variant", extends="job")


def next_verdict(world, name):
    world.advance(hours=3)
    return world.verdicts(name)[-1]


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("freq: 1h", "did you mean 'frequency'"),
        ("frequency: once:2020-01-01T09:00", "has passed, so it is never due"),
    ],
)
def test_a_warning_is_saved_only_once_it_is_agreed_to(world, user, line, warning):
    world.write()
    file = world.project.routines / "job.md"
    editor = Editor(user, world)
    editor.draft["text"] = f"---\n{line}\n---\nGo.\n"
    dialog = editor.press_save()
    assert warning in dialog
    assert line not in file.read_text()
    editor.agree(dialog)
    assert line in file.read_text()


def test_a_harmless_edit_is_saved_with_no_question(world, user, variant):
    assert Editor(user, world).type(model="opus").press_save() == ""
    assert next_verdict(world, "variant") == "running"


def test_a_base_names_the_variant_that_it_holds(world, user, variant):
    editor = Editor(user, world).type(permissions="full")
    assert "variant is held" in editor.preview()["html"]
    dialog = editor.press_save()
    assert "variant is held until you apply" in dialog
    assert "permissions: read-only → full" in dialog
    assert "variant is held" in editor.agree(dialog)["message"]
    assert next_verdict(world, "variant") == "skipped (changed)"


def test_applying_frees_the_variant_and_leaves_the_base_off(world, user, variant):
    editor = Editor(user, world).type(permissions="full")
    editor.agree(editor.press_save(), apply=True)
    assert world.switch("variant").allowed.values["permissions"] == "full"
    assert world.switch("job") is None


def test_what_changes_behind_the_dialog_is_asked_about_again(world, user, variant):
    editor = Editor(user, world).type(permissions="full")
    dialog = editor.press_save()
    world.write("variant", extends="job", allowed_tools="WebFetch")
    assert editor.agree(dialog, apply=True)["saved"] is None
    assert world.switch("variant").allowed.values["permissions"] == "read-only"


def test_a_variants_own_unapproved_edit_is_not_applied_from_its_base(world, user, variant):
    world.write("variant", extends="job", allowed_tools="WebFetch")
    editor = Editor(user, world).type(model="opus")
    dialog = editor.press_save()
    assert "variant stays held" in dialog
    editor.agree(dialog, apply=True)
    assert next_verdict(world, "variant") == "skipped (changed)"


@pytest.mark.parametrize(("apply", "verdict"), [(False, "skipped (changed)"), (True, "running")])
def test_an_agent_at_work_in_the_checkout_is_said_to_hold_it(world, user, apply, verdict):
    world.arm(frequency="2h")
    world.arm("worker", permissions="full")
    world.advance(hours=1)
    editor = Editor(user, world).type(prompt="Do it better.")
    dialog = editor.press_save()
    assert "the agent of worker is at work" in dialog
    assert world.switch().allowed.agent_edit is None
    editor.agree(dialog, apply)
    world.finish(name="worker")
    switches.disable(world.ctx, "worker")
    assert next_verdict(world, "job") == verdict


def test_a_last_day_that_has_passed_is_said_to_switch_it_off(world, user):
    world.arm()
    editor = Editor(user, world).type(until="2020-01-01")
    dialog = editor.press_save()
    assert "job is switched off" in dialog
    editor.agree(dialog)
    world.advance(hours=1)
    assert not world.switch().enabled


def test_a_budget_that_is_already_spent_is_said_to_skip_its_runs(world, user):
    world.now -= timedelta(hours=1)
    world.arm(daily_budget=5)
    world.run_once(cost=2)
    assert "job has its runs skipped" in Editor(user, world).type(daily_budget="1").press_save()


def test_without_a_cadence_it_is_offered_to_be_switched_off(world, user):
    world.arm()
    editor = Editor(user, world).type(frequency="on-demand")
    dialog = editor.press_save()
    assert "Save and switch off" in dialog
    editor.agree(dialog, apply=True)
    assert not world.switch().enabled


def test_on_another_branch_nothing_is_applied(world, user):
    armed = world.arm()
    world.repo.git("switch", "-c", "feature")
    editor = Editor(user, world).type(frequency="2h")
    dialog = editor.press_save()
    assert "Once it is merged into main, job runs as before" in dialog
    editor.agree(dialog, apply=True)
    assert world.switch() == armed


def test_a_run_for_later_is_said_to_be_skipped(world, user):
    world.write(permissions="read-only")
    routine = world.ctx.library.require("job").valid()
    asked = Request(allowed=grant_for(routine))
    queue_later(world.ctx, routine, asked, world.now + timedelta(hours=1))
    editor = Editor(user, world).type(permissions="full")
    dialog = editor.press_save()
    assert "job skips the run that is set for" in dialog
    editor.agree(dialog)
    assert next_verdict(world, "job") == "skipped (changed)"


def test_a_personal_file_names_the_other_projects_that_it_holds(world, user, home, tmp_path):
    (file := home / ".claude/routines/job.md").parent.mkdir(parents=True)
    file.write_text("---\nfrequency: 1h\nbudget: 1\n---\nGo.\n")
    other = World(Repo.create(tmp_path / "other"), world.now)
    routine = other.ctx.library.require("job").valid()
    switches.arm(other.ctx, routine, routine.triggers, pin=False)
    assert "job in other is held" in plain(Editor(user, world).type(budget="9").preview()["html"])
