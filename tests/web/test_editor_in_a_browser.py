"""The editor in a browser."""

import re

import pytest
from playwright.sync_api import expect

from routines_runner.web.site import routine_url
from tests.support.repo import log_of

FILE = """\
---
schedule: */15 * * * *  # often
allowed_tools:
  - Read  # first
  - Grep
timeout: 5m #2m was too short
---

Review.
"""
# Playwright sees no request's body in Firefox.
_NOTE_THE_TRY = """() => {
    const send = fetch;
    window.fetch = (url, options) => {
        if (url.endsWith("/try")) window.asked = JSON.parse(options.body);
        return send(url, options);
    };
}"""


@pytest.fixture
def open_editor(page, world, stranger):
    def open_editor(name="job"):
        page.goto(f"{stranger.address}{routine_url(world.project.id, name)}/edit")
        expect(page.locator("#gutter div").first).to_be_visible()
        return page.get_by_label("The file", exact=True)

    return open_editor


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_only_what_was_typed_changes_and_none_of_it_is_lost(page, repo, open_editor):
    def as_saved(text):
        return text.replace("\n", "\r\n", 4).encode("utf-8-sig")

    file = repo.write(".claude/routines/job.md", as_saved(FILE))
    text = open_editor()
    page.get_by_label("Frequency").fill("")
    expect(text).not_to_have_value(re.compile("schedule"))
    text.press("Control+End")
    text.press("Enter")
    text.press("Backspace")
    page.get_by_label("Frequency").fill("*/30 * * * *")
    page.get_by_label("Allowed tools").fill("Read, Grep, Glob")
    page.get_by_label("Timeout").fill("9")
    expect(page.locator("#note-timeout")).to_contain_text("'9' has no unit")
    page.get_by_label("Timeout").fill("9m")
    wanted = FILE.replace("15", "30").replace("Grep", "Grep\n  - Glob").replace("5m", "9m")
    expect(text).to_have_value(wanted)

    text.fill(wanted.replace("short\n---", "short\nmodel: haiku\n--"))
    page.get_by_label("Model").fill("opus")
    expect(page.locator("#preview")).to_contain_text("What you typed in the rows is kept")
    expect(page.get_by_label("Prompt")).to_have_value("Review.")
    text.fill(wanted.replace("short\n", "short\nmodel: haiku\n"))
    wanted = wanted.replace("short\n", "short\nmodel: opus\n")
    expect(text).to_have_value(wanted)

    held = []
    page.route("**/preview", lambda route: held.append(route))
    with page.expect_request("**/preview"):
        page.get_by_label("Prompt").fill("Review. In a row.")
    text.fill(wanted.replace("Review", "In the file. Review"))
    text.press("Control+Home")
    for route in held:
        route.continue_()
    page.unroute("**/preview")
    wanted = wanted.replace("Review.", "In the file. Review. In a row.")
    expect(text).to_have_value(wanted)
    expect(text).to_have_js_property("selectionStart", 0)
    expect(page.get_by_label("Prompt")).to_have_value("In the file. Review. In a row.")
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert file.read_bytes() == as_saved(wanted)


@pytest.mark.usefixtures("no_daemon")
def test_edits_that_overlap_are_chosen_between_and_the_other_is_kept(page, world, open_editor):
    world.write()
    file = world.project.routines / "job.md"
    text = open_editor()
    page.get_by_label("Timeout").fill("5m")
    page.get_by_label("Prompt").fill("Do my job.")
    file.write_text(file.read_text().replace("Do the", "Do their"))
    press(page, "Save")
    expect(page.get_by_role("dialog").locator(".added").first).to_contain_text("Do my job.")
    press(page, "Take theirs")
    expect(page.get_by_label("Prompt")).to_have_value("Do their job.")
    expect(text).to_have_value(re.compile("timeout: 5m"))
    expect(page.locator("#versions")).to_contain_text("Do my job.")

    file.write_text(file.read_text().replace("1h", "2h"))
    press(page, "Save")
    press(page, "Merge and save")
    expect(page.get_by_role("status")).to_contain_text("Saved .claude")
    routine = world.ctx.library.require("job").valid()
    assert (routine.timeout, routine.triggers.cadence.text) == (300, "2h")


@pytest.mark.usefixtures("no_daemon")
def test_a_new_cadence_is_saved_and_applied_at_once(page, world, open_editor):
    world.arm(command="true", pin=True)
    open_editor()
    press(page, "Weekly")
    expect(page.locator("#verdict")).to_contain_text("job is held until you apply")
    press(page, "Save")
    press(page, "Save and apply")
    expect(page.get_by_role("status")).to_contain_text("job follows the new text")
    switch = world.switch()
    assert (switch.armed.cadence.text, bool(switch.allowed.pin)) == ("weekly:mon:09:00", True)


def test_a_draft_outlasts_a_reload_until_it_is_discarded(page, world, open_editor):
    world.write()
    text = open_editor()
    saved = text.input_value()
    page.get_by_label("Timeout").fill("5m")
    page.reload()
    expect(page.get_by_label("Timeout")).to_have_value("5m")
    expect(text).to_have_value(re.compile("timeout: 5m"))
    with page.expect_navigation():
        press(page, "Discard them")
    expect(page.locator("#preview")).to_contain_text("Fires")
    expect(text).to_have_value(saved)


@pytest.mark.exhaustive
def test_a_draft_from_earlier_does_not_overwrite_a_later_edit(page, world, open_editor):
    world.write()
    open_editor()
    page.get_by_label("Timeout").fill("5m")
    world.write(frequency="2h")
    page.reload()
    press(page, "Save")
    expect(page.get_by_role("dialog").locator(".added")).to_contain_text("2h")


def test_a_new_routine_is_not_created_by_enter_and_outlasts_a_reload(page, world):
    page.get_by_role("link", name="Write the first one").click()
    expect(page.locator("#preview")).to_contain_text("Fires")
    name = page.get_by_label("Name", exact=True)
    name.fill("backup")
    name.press("Enter")
    page.get_by_label("Engine").select_option("command")
    page.get_by_label("Command").fill("cd data\ntar cf  ../all.tar .")
    expect(page.get_by_label("Model")).to_be_hidden()
    assert not world.project.routines.exists()
    page.reload()
    press(page, "Create")
    expect(page.locator("h1")).to_have_text("backup")
    assert world.ctx.library.require("backup").valid().command == "cd data\ntar cf  ../all.tar ."


@pytest.mark.exhaustive
def test_a_failure_is_no_longer_shown_once_it_has_passed(page, world, open_editor):
    world.write()
    open_editor()
    expect(page.locator("#preview")).to_contain_text("Fires")
    page.route("**/preview", lambda route: route.abort(), times=1)
    page.get_by_label("Timeout").fill("5m")
    expect(page.get_by_role("status")).to_contain_text("cannot be reached")
    page.get_by_label("Timeout").fill("6m")
    expect(page.get_by_role("status")).to_be_hidden()


def test_long_lines_wrap_and_their_numbers_keep_up(page, world, open_editor):
    world.write()
    text = open_editor()
    text.fill(f"---\ndescription: {'long words ' * 40}\n---\n" + f"{'w' * 200} and more\n" * 20)
    sizes = "file => [file.scrollWidth - file.clientWidth, file.scrollHeight - file.clientHeight]"
    assert text.evaluate(sizes) == [0, 0]
    typed = text.evaluate("file => (file.style.height = 0, file.scrollHeight)")
    assert typed == pytest.approx(page.locator("#gutter").bounding_box()["height"], abs=31)


def test_a_routine_for_another_engine_is_made_and_run(page, repo, codex):
    held = []  # so that the first rows are filled in before the page's scripts have come
    page.route("**/draft.js", lambda route: held.append(route))
    with page.expect_request("**/draft.js"):
        page.get_by_role("link", name="Write the first one").click()
    page.get_by_label("Name", exact=True).fill("other")
    page.get_by_label("Prompt").fill("@stub say Codex **answers**.")
    page.get_by_label("Engine").select_option("codex")
    held.pop().continue_()
    expect(page.get_by_label("Model")).to_have_value("")
    page.get_by_label("Allowed tools").fill("Read")
    expect(page.locator("#note-allowed_tools")).to_contain_text("codex cannot honour allowed_tools")
    page.get_by_label("Allowed tools").fill("")
    page.get_by_label("Model").fill("gpt-5")
    press(page, "Create")
    page.get_by_role("button", name="Run now").click()
    expect(page.locator("#answer strong")).to_have_text("answers")
    [run] = repo.ended("other")
    assert (run["status"], run["model"]) == ("succeeded", "gpt-5")
    assert "engine: codex" in log_of(run)


def test_the_unsaved_text_is_tried_once_beside_a_past_run(page, world, user, open_editor, tmp_path):
    repo, go = world.repo, tmp_path / "go"
    keys = {"worktree": True, "inputs": ["n=1"], "gate": "true"}
    repo.routine("job", command="echo old $ROUTINE_INPUT_N | tee n", **keys)
    repo.trigger("job", "--input", "n=7")
    text = open_editor()
    typed = text.input_value().replace(
        "echo old", f"until [ -e {go} ]; do sleep 0.1; done; echo new"
    )
    text.fill(typed)
    page.get_by_role("button", name="Try", exact=True).dblclick()
    expect(page.get_by_role("dialog")).to_contain_text("calls no model")
    page.get_by_label("Do not check the gate").check()
    page.evaluate(_NOTE_THE_TRY)
    page.get_by_role("button", name="Start the try").dblclick()
    expect(page.locator("#now .pill")).to_have_text("running")
    assert page.evaluate("[asked.force, asked.sandbox]") == [True, False]
    page.get_by_label("Description").fill("Typed meanwhile")
    again = {"name": "job", "text": typed, "version": "any"}
    assert "is still running" in user.post(f"/projects/{world.project.id}/try", again).error
    go.touch()
    expect(page.locator("#now .added")).to_contain_text("new 7")
    expect(page.locator("#then .added")).to_contain_text("old 7")
    then, now = (page.locator(side).bounding_box() for side in ("#then", "#now"))
    assert then["y"] == now["y"]
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(text).to_have_value(typed.replace("---", "---\ndescription: Typed meanwhile", 1))
    expect(page.get_by_text("You have changed the text since this try")).to_be_visible()
    page.get_by_label("Description").fill("")
    expect(page.get_by_text("You have changed the text since this try")).to_be_hidden()
    assert [run["trigger"] for run in repo.history("job", "--tries")].count("try") == 1
    assert repo.git("status", "--porcelain", "--", ".claude") == ""


def test_a_wrong_value_is_worded_once_at_its_field_and_is_not_saved(page, world, open_editor):
    world.write()
    open_editor()
    timeout = page.get_by_label("Timeout")
    timeout.fill("9")
    press(page, "Save")
    expect(timeout).to_be_focused()
    expect(timeout).to_have_attribute("aria-invalid", "true")
    assert page.locator("body").inner_text().count("has no unit") == 1
    assert "timeout" not in (world.project.routines / "job.md").read_text()
    timeout.fill("9m")
    expect(page.get_by_text("has no unit")).to_have_count(0)


def test_a_deleted_routines_history_can_still_be_reached(page, world, open_editor):
    world.arm(command="true")
    world.run_once()
    open_editor()
    page.get_by_role("link", name="Delete").click()
    expect(page.locator("main")).to_contain_text("It will be switched off")
    press(page, "Delete")
    expect(page.get_by_role("status")).to_contain_text("Deleted job")
    assert ((world.project.routines / "job.md").exists(), world.switch().enabled) == (False, False)
    page.get_by_text("The history of 1 deleted routine").click()
    page.get_by_role("link", name="job", exact=True).click()
    expect(page.locator("#history")).to_contain_text("succeeded")
