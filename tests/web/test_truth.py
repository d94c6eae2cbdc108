"""What a page or a button's answer says is so."""

import re
import shutil
from unittest.mock import ANY

import pytest

from routines_runner.debts import sending
from routines_runner.models.outcomes import Reason
from routines_runner.operations import administration, later, manual_runs
from routines_runner.views import inbox
from routines_runner.views.pages import frame
from routines_runner.views.switches import version_of
from routines_runner.web.site import routine_url, run_url
from tests.support.repo import Repo
from tests.support.world import World
from tests.web.serving import forms, words

pytestmark = pytest.mark.usefixtures("no_daemon")


@pytest.fixture
def job(world):
    return routine_url(world.project.id, "job")


def test_the_switch_and_the_buttons_under_to_do_keep_the_options_of_enable(world, user, job):
    def press(button):
        [form] = forms(user.get(job), button)
        assert user.post(*form).status == 200
        return world.switch().armed.cadence.text, bool(world.switch().allowed.pin)

    world.write(command="true", retries=0)
    world.repo.routines("enable", "job", "--pin", "--frequency", "30m", "--no-warmup")
    user.post(f"{job}/disable")
    assert press("Switch on") == ("30m", True)
    manual_runs.cancel(world.ctx, "job")  # its warmup
    failed = [world.run_once("error") for _ in range(3)]
    assert forms(user.get("/"), "Switch on again") == [(f"{job}/enable", {})]
    assert f'href="{run_url(failed[-1].id)}">Open the failed run' in user.get(job).text
    assert press("Switch on again") == ("30m", True)

    world.write(command="false", retries=0, frequency="2h")
    assert not forms(user.get("/"), "Allow the changes")  # a list does not say what they are
    assert press("Allow the changes") == ("2h", True)


def test_a_new_cadence_is_applied_and_none_is_switched_off(world, user, job):
    world.arm()
    world.write(frequency="2h")
    assert forms(user.get(job), "Apply") == [(f"{job}/enable", {"seen": ANY})]
    world.write(frequency="on-demand")
    assert forms(user.get(job), "Switch off") == [(f"{job}/disable", {})]


def test_each_banners_button_lifts_only_its_own_cause(world, user):
    world.arm()
    world.run_once("auth")
    hold = world.store.holds.get("claude")
    administration.pause(world.store)
    [lift], [resume] = (forms(user.get("/"), label) for label in ("Lift the hold", "Resume"))
    assert user.post(*lift).json["message"] == "The hold on claude (auth) is lifted."
    assert "Automatic runs are paused" in words(user.get("/"))
    world.store.holds.put(hold)
    assert user.post(*resume).json["message"] == "The pause is over."
    assert world.store.holds.all() == [hold]


def test_a_banner_names_no_command_for_what_its_button_does(world, user):
    world.arm()
    world.run_once("auth")
    shown = words(user.get("/inbox"))
    assert "claude is held." in shown
    assert "routines resume" not in shown


def test_the_switch_promises_only_a_warmup_that_will_run(world, user, job):
    def warmup(**keys):
        world.write(command="true", **keys)
        seen = version_of(world.ctx.library.require("job").valid())
        told = user.post(f"{job}/enable", {"seen": seen}).json["message"]
        return told.partition("Warmup: ")[2].partition("\n")[0]

    assert warmup() == "A real run starts in a minute."
    assert warmup(gate="false") == "A real run starts in a minute, if it finds work."
    assert warmup(approval="required") == "A real run asks for your approval in a minute."
    assert warmup(frequency="30s").startswith("It is due so soon")
    assert warmup(frequency="once:2100-01-01T09:00") == ""
    administration.pause(world.store)
    assert warmup().startswith("No run starts for now. Automatic runs are paused")


def test_an_old_approve_button_does_not_send_the_draft_that_came_since(world, user):
    world.arm(approval="required", notify="desktop", send="review")
    world.advance(hours=1)
    [on_its_card] = forms(user.get("/inbox"), "Approve")
    [form] = forms(user.get(run_url(world.runs()[0].id)), "Approve")
    user.post(*form)
    world.advance(seconds=1)
    world.finish(answer="Unseen.")
    assert "awaits no approval any more" in user.post(*form).error
    assert "is not in the inbox" in user.post(*on_its_card).error
    assert [message.state for message in world.store.messages.all()] == ["draft"]


def test_a_commands_output_is_never_markdown_and_a_cut_answer_says_so(world, user, job):
    world.repo.routine("job", command="printf '# a\\n**b** `c`\\n'")
    printed = world.repo.trigger("job")
    assert "># a\n**b** `c`</pre>" in user.get("/inbox").text
    for url in ("/inbox", job, run_url(printed["id"])):
        assert "<code>c</code>" not in user.get(url).text

    world.arm("agent")
    answered = world.run_once(name="agent", answer="**x**" + "y" * 4995)
    page = user.get("/inbox")
    assert "<strong>x</strong>" in page.text
    assert "Not shown: 1,000 more characters. See all of it" in words(page)
    assert "y" * 4995 in user.get(run_url(answered.id)).text


def test_the_badge_counts_what_the_inbox_lists(world, user, tmp_path, monkeypatch):
    def badge_and_cards():
        page = user.get("/inbox").text
        return int(re.search(r'class="count">(\d+)', page)[1]), page.count("<article")

    gone = World(Repo.create(tmp_path / "gone"), world.now)
    gone.arm(), gone.run_once(answer="News.")
    shutil.rmtree(gone.repo.root)
    keys = {"worktree": True, "notify": "desktop", "send": "review"}
    world.repo.routine("both", command="echo a >> a; echo Done", **keys)
    world.repo.trigger("both"), world.repo.trigger("both")
    assert badge_and_cards() == (3, 3)  # two drafts and one proposal
    assert "Older unread" not in words(user.get("/inbox"))
    before = frame.revision(world.store, world.ctx.settings, world.now)
    world.repo.routines("reject", "both")
    assert frame.revision(world.store, world.ctx.settings, world.now) != before

    monkeypatch.setattr(inbox, "NEWEST_UNREAD", 2)
    world.arm()
    for _ in range(3):
        world.run_once(answer="News.")
    assert badge_and_cards() == (4, 4)
    assert "Older unread runs show as these are read" in words(user.get("/inbox"))


@pytest.mark.parametrize(
    ("status", "miss"), [(403, "did not reach"), (504, "may not have reached")]
)
def test_a_runs_page_says_whether_its_answer_may_have_arrived(world, user, listener, status, miss):
    listener.status = status
    world.arm(notify="team")
    run = world.run_once(answer="News.")
    sending.send_due(world.store, world.ctx.settings, world.now)
    assert f"Its notify {miss} team" in words(user.get(run_url(run.id)))


def test_the_week_shows_every_one_off_run_and_a_reminder_that_is_over(world, user, job):
    world.write(command="true")
    for when in ("in 61 minutes", "in 62 minutes", "in 20 days"):
        user.post(f"{job}/trigger", {"when": when})
    reminder = later.remind(world.ctx, "in 5 minutes", "Water the plants", {}).result
    world.advance(minutes=6)
    world.finish(name=reminder.routine)
    page = user.get("/week")
    assert re.findall(r'class="one-off (\w+)', page.text) == ["queued", "queued", "succeeded"]
    listed = words(page).partition("One-off runs")[2]
    assert re.findall("Water the plants|job|after this week", listed) == [
        "Water the plants",
        *["job"] * 3,
        "after this week",
    ]
    assert "06 :00 12 :00 18 :00 " * 7 in words(page)
    assert reminder.routine not in words(user.get("/"))


def test_two_projects_with_one_name_are_told_apart_on_every_page(world, user, tmp_path):
    twin = World(Repo.create(tmp_path / "elsewhere/project"), world.now)
    twin.repo.routine("job", command="echo a > a", worktree=True)
    run = twin.repo.trigger("job")
    pages = (
        routine_url(twin.project.id, "job"),
        f"/projects/{twin.project.id}/proposals/{run['id']}",
    )
    for url in ("/", "/week", "/inbox", run_url(run["id"]), *pages):
        assert "elsewhere/project" in words(user.get(url)), url


def test_a_personal_routine_stays_in_the_list_when_it_is_switched_off(world, user, job, home):
    world.repo.write(home / ".claude/routines/job.md", "---\nfrequency: 1h\ncommand: ls\n---\n")
    assert "No routines yet" in words(user.get("/"))
    user.post(f"{job}/enable"), user.post(f"{job}/disable")
    assert "job personal" in words(user.get("/"))


def test_a_runs_page_drops_its_unfinished_changes(world, user):
    world.arm()
    run = world.store.runs.update(world.run_once(Reason.CAP), hands_on=True, commit="0" * 40)
    assert "Drop its changes" in words(user.get(run_url(run.id)))
    user.post(f"{run_url(run.id)}/reject")
    assert not world.store.runs.fresh(run).hands_on
