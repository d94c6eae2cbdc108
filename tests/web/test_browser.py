"""The view in a browser."""

import pytest
from playwright.sync_api import expect

from routines_runner.web.site import routine_url

MARKUP = "<img src=x onerror=alert(1)>"


def until_there_is(file):
    return f"until [ -e {file} ]; do sleep 0.1; done"


@pytest.mark.every_browser
def test_create_enable_run_with_live_output_and_accept(page, repo, claude, tmp_path):
    go_on = tmp_path / "go-on"
    page.get_by_role("link", name="Write the first one").click()
    page.get_by_label("Name", exact=True).fill("notes")
    page.get_by_label("Prompt").fill(
        f"@stub bash {until_there_is(go_on)}; echo went $((1 + 1)) on\n"
        "@stub write notes.txt Remember this.\n"
        "@stub say I wrote **the notes**."
    )
    page.get_by_label("Permissions").select_option("full")
    page.get_by_role("button", name="Weekdays").click()
    expect(page.locator("#preview")).to_contain_text("Monday through Friday")
    expect(page.locator("#preview li")).to_have_count(3)
    page.get_by_role("button", name="Create").click()

    switch = page.get_by_role("switch", name="notes")
    expect(switch).not_to_be_checked()
    switch.press("Space")
    expect(switch).to_be_checked()
    expect(switch).to_be_focused()
    expect(page.get_by_role("status")).to_contain_text("Warmup: ")
    [listed] = repo.json("list")
    assert (listed["enabled"], listed["frequency"]) == (True, "weekdays:09:00")
    repo.routines("cancel", "notes")  # the warmup, which would overtake a slow test

    page.get_by_role("button", name="Run now").click()
    call = page.locator("[data-label=tool]", has_text="Bash")
    expect(call.locator("summary")).to_be_visible()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    go_on.touch()
    expect(page.locator("#answer strong")).to_have_text("the notes")
    expect(call.get_by_text("went 2 on")).to_be_hidden()
    call.locator("summary").click()
    expect(call.get_by_text("went 2 on")).to_be_visible()

    page.get_by_role("link", name="Inbox").click()
    expect(page.locator(".added")).to_contain_text("Remember this.")
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_text("Nothing awaits you")).to_be_visible()
    assert (repo.root / "notes.txt").read_text() == "Remember this.\n"


def test_runs_take_inputs_have_a_tab_each_and_can_be_cancelled(page, repo):
    repo.routine("greet", command='echo "hello $ROUTINE_INPUT_WHO"; sleep 600', inputs={"who": "a"})
    repo.routine("other", command="sleep 600")
    page.reload()
    page.get_by_role("button", name="Run now: greet").click()
    page.get_by_label("who").fill("the world")
    repo.routines("trigger", "other", "--detach")
    tabs = page.locator("#running a")
    expect(tabs).to_have_count(1)  # the page has changed under the open dialog
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_role("log")).to_contain_text("hello the world")
    expect(tabs).to_have_count(2)
    for name in ("greet", "other"):
        tabs.filter(has_text=name).click()
        expect(page.locator("h1")).to_have_text(name)
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator("#heading .pill")).to_have_text("cancelled")


def test_a_flood_of_output_leaves_only_its_end_in_the_page(page, repo, stranger, tmp_path):
    repo.routine("flood", command=f"echo ready; {until_there_is(tmp_path / 'go')}; seq 200000")
    page.goto(f"{stranger.address}/runs/{repo.json('trigger', 'flood', '--detach')['id']}")
    expect(page.locator("[data-label=out]")).to_contain_text("ready")
    (tmp_path / "go").touch()
    expect(page.get_by_role("log")).to_contain_text("status: succeeded")
    assert "199999\n200000" in (text := page.get_by_role("log").text_content())
    assert len(text) < 400_000
    page.get_by_role("link", name="Earlier").click()
    expect(page.get_by_role("link", name="Latest")).to_be_visible()
    assert "199999" not in page.get_by_role("log").text_content()


@pytest.mark.every_browser
def test_a_one_off_run_is_added_to_the_week(page, repo):
    repo.routine("job", command="true")
    page.get_by_role("link", name="Week").click()
    page.get_by_role("button", name="Add a run: job").click()
    page.get_by_label("When").fill("2020-01-01T09:00")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("has passed")
    page.get_by_label("When").fill("in 2 hours")
    page.keyboard.press("Enter")
    expect(page.locator(".one-off.queued")).to_have_count(1)
    assert [run["trigger"] for run in repo.history("job")] == ["later"]


def test_others_text_stays_text_and_every_page_fits_a_phone(page, world, stranger):
    name, wide = f"{MARKUP}#?%41", "w" * 200
    command = f"echo '{MARKUP}{wide}' | tee '{MARKUP}.txt'"
    keys = {"description": MARKUP + wide, "inputs": {"a": f"</textarea>{MARKUP}"}}
    world.repo.routine(name, f"</textarea>{MARKUP}", command=command, worktree=True, **keys)
    run = world.repo.trigger(name, "--text", MARKUP)
    routine = routine_url(world.project.id, name)
    page.set_viewport_size({"width": 360, "height": 740})
    for url in ("/", "/week", "/inbox", routine, f"{routine}/edit", f"/runs/{run['id']}"):
        page.goto(stranger.address + url)
        expect(page.locator("main")).to_contain_text(name)
        assert page.locator("main img").count() == 0, url
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, url
