"""If a routine will not run as its row suggests, the row says so. The pages agree on that."""

import re
from datetime import timedelta

import pytest
from msgspec.structs import replace

from routines_runner.operations import administration
from routines_runner.system import clock, daemon_ipc
from routines_runner.system.secrets import set_secret
from routines_runner.views.pages import dashboard, frame, week
from routines_runner.web.site import routine_url, run_url
from tests.actions.desk import Desk
from tests.support.repo import Repo
from tests.support.world import World, configure
from tests.web.serving import forms, words

pytestmark = pytest.mark.usefixtures("as_if_a_daemon_ran")


@pytest.fixture
def job(world):
    return routine_url(world.project.id, "job")


@pytest.fixture
def desk(repo, tmp_path):
    return Desk(repo, tmp_path)


@pytest.fixture
def shown(user, job):
    """Return the status and the next run of `job`, once all three pages agree on them."""

    def on(url):
        html = user.get(url).text
        status = re.search(r'class="pill status \w+"><i[^>]*></i>([^<]*)', html)[1]
        next_run = re.search(r'(?s)class="next">(.*?)(</p>|</span>\s*</p>)', html)
        text = re.sub(r"(?s)<time.*?</time>|<[^>]*>|Next run", " ", next_run[1] if next_run else "")
        return status, " ".join(text.split()) or "Nothing due"

    def agreed():
        assert on("/") == on("/week") == on(job)
        return on("/")

    return agreed


def lane_of(world):
    [lane] = week.lanes(dashboard.rows_of([world.ctx]), week.Week.around(world.now))
    return lane


def spend(world, usd, name="job"):
    """In a run that is due now, and so on today's books."""
    world.store.switches.update(world.switch(name), next_due=world.now)
    world.advance()
    world.finish(name=name, cost=usd)


def test_a_routine_with_nothing_in_its_way_shows_its_due_time(world, shown):
    switch = world.arm()
    assert shown() == ("OK", clock.stamp(switch.next_due))


def test_a_removed_secret_shows_before_a_run_fails(world, repo, user, shown):
    set_secret("API_TOKEN", "a-long-enough-value")
    world.arm(secrets=["API_TOKEN"])
    assert shown()[0] == "OK"
    repo.routines("secret", "remove", "API_TOKEN")
    assert shown()[0] == "its runs will fail"
    assert "The secret API_TOKEN is not set" in words(user.get("/"))
    assert "1 broken" in words(user.get("/"))


def test_a_spent_budget_has_a_banner_and_moves_the_next_run_past_midnight(world, user, shown):
    configure("daily_budget = 1")
    world.arm(frequency="0 * * * *")
    spend(world, 2)
    midnight = clock.stamp(clock.end_of_day(world.now))
    assert shown() == ("budget spent", midnight)
    assert f"is spent: $2.00 of $1.00. No agent runs until {midnight}" in words(user.get("/inbox"))


def test_the_budget_for_all_holds_back_no_command(world, shown):
    configure("daily_budget = 1")
    world.arm(command="true")
    spend(world, 2)
    assert shown()[0] == "OK"


def test_an_error_in_the_settings_has_a_banner(world, user):
    settings = world.ctx.settings
    before = frame.revision(world.store, settings, world.now)
    configure("daily_budgte = 1")
    assert "daily_budgte . No edit of that file counts" in words(user.get("/"))
    assert frame.revision(world.store, settings, world.now) != before


def test_nothing_counts_down_without_a_daemon(world, shown, monkeypatch):
    world.arm()
    monkeypatch.setattr(daemon_ipc, "daemon_runs", lambda: False)
    assert shown() == ("daemon down", "Will not run")


def test_a_pause_leaves_no_run_to_come(world, user, job, shown):
    world.arm()
    user.post(f"{job}/trigger", {"when": "in 20 minutes"})
    administration.pause(world.store)
    assert shown() == ("paused", "Will not run")
    assert lane_of(world).coming == []
    assert lane_of(world).kept_back


def test_a_run_that_is_held_back_is_not_said_to_start(world, user, job):
    world.write(command="true", frequency="10h")
    user.post(f"{job}/enable")
    when = clock.stamp(world.runs()[0].not_before)
    assert f"(warmup) starts {when}." in words(user.get(job))
    administration.pause(world.store)
    assert f"(warmup) is set for {when}, but is held back." in words(user.get(job))


def test_the_last_run_is_never_in_the_future(world, user, job):
    world.write(command="true")
    user.post(f"{job}/trigger", {"when": "in 2 days"})
    user.post(f"{run_url(world.runs()[0].id)}/cancel")
    [run] = world.runs()
    assert f"Last {clock.stamp(run.finished_at)}, later: cancelled" in words(user.get(job))


def test_a_broken_routine_says_once_that_it_will_not_run(world, shown):
    world.arm()
    world.write(timeout="soon")
    assert shown() == ("its file has an error", "Will not run")


def test_a_failing_routine_also_says_what_stops_it(world, shown):
    world.arm(retries=0)
    world.run_once("error")
    administration.pause(world.store)
    assert shown() == ("last run failed", "Will not run: paused")


def test_a_routine_with_no_worker_does_not_count_down(world, shown):
    world.arm(command="true", worktree=True, runs_on="gpu")
    assert shown() == ("waits for a worker", "Will not run")


def test_a_hold_is_told_once_and_not_on_every_row(world, user):
    world.arm()
    world.arm("other", frequency="9h")
    world.run_once("auth")
    listed = words(user.get("/"))
    assert listed.count("claude is held") == 1
    assert "2 held back" in listed


def test_a_usage_limit_puts_the_next_run_at_its_end(world, shown):
    world.arm()
    world.run_once("usage-limit")
    until = world.now + timedelta(hours=5)
    world.store.holds.put(replace(world.store.holds.get("claude"), until=until))
    assert shown() == ("at the usage limit", f"queued {clock.stamp(until)}")


def test_a_routine_that_waits_for_a_review_has_no_next_run(world, shown):
    world.arm(command="echo a > a", worktree=True, when_pending="skip")
    world.repo.trigger("job")
    assert shown() == ("awaits your review", "Will not run")


def test_a_routine_that_waits_for_a_review_leads_to_it(world, user):
    world.arm(command="echo a > a", worktree=True, when_pending="skip")
    world.repo.trigger("job")
    assert 'href="/inbox#proposals">Review<' in user.get("/").text


def test_an_action_that_awaits_a_person_shows_until_it_is_decided(desk, user, job, shown):
    desk.write()
    desk.ask()
    assert shown()[0] == "an action awaits you"
    assert "It asks for mail k1. Open the action" in words(user.get(job))
    assert f'href="/inbox#action-{desk.entry()["id"]}"' in user.get("/").text
    desk.decide("reject")
    assert shown()[0] == "on demand"


def test_a_routine_whose_action_has_failed_is_failing(desk, user, shown):
    desk.write(desk.mail(run="false", send="auto"))
    desk.ask()
    assert shown()[0] == "an action is stuck"
    listed = words(user.get("/"))
    assert "1 failing" in listed
    assert "Its action mail k1 is not done: its command exited with 1." in listed


def test_a_draft_shows_on_its_routines_row(world, user, shown):
    world.arm(notify="desktop", send="review")
    run = world.run_once(answer="News.")
    assert shown()[0] == "a draft awaits you"
    assert f'href="{run_url(run.id)}">Open the draft' in user.get("/").text


def test_a_draft_hides_no_failure(world, shown):
    world.arm(notify="desktop", send="review", retries=0)
    world.run_once(answer="News.")
    world.run_once("error")
    assert shown()[0] == "last run failed"


def test_a_failing_routine_comes_before_one_that_only_waits(world):
    world.arm("asks", approval="required")
    world.arm("fails", retries=0)
    world.run_once("error", "fails")
    rows = dashboard.rows_of([world.ctx])
    assert [row.standing.words for row in rows] == ["last run failed", "awaits approval"]


def test_an_error_in_a_base_is_not_laid_to_the_routines_own_file(world, user, job, shown):
    world.repo.write(".claude/routines/_project.md", "---\ntimeout: soon\n---\n")
    world.write(extends="_project")
    assert shown()[0] == "its base has an error"
    assert "Its base has an error, so it cannot run." in words(user.get(job))
    assert "Fix the file" not in words(user.get("/")) + words(user.get(job))


def test_the_warmup_is_the_next_run(world, user, job, shown):
    world.write(command="true", frequency="10h")
    user.post(f"{job}/enable")
    [warmup] = world.runs()
    assert shown() == ("OK", f"warmup {clock.stamp(warmup.due_at)}")


def test_a_member_on_standby_has_its_own_turn_on_every_page(world, shown):
    switch = world.store.switches.update(world.arm(frequency="9h"), standby=1800)
    assert shown() == ("OK", f"on standby {clock.stamp(switch.next_turn)}")
    assert lane_of(world).coming[0] == switch.next_turn


def test_an_off_routine_shows_the_cadence_that_its_switch_would_arm(world, user, job):
    world.write(command="true", frequency="daily")
    world.repo.routines("enable", "job", "--frequency", "30m", "--no-warmup")
    user.post(f"{job}/disable")
    for url in ("/", job):
        assert "Every 30m (UTC), in place of the file's" in words(user.get(url))


def test_the_cause_of_being_off_is_the_failure_and_not_a_later_success(world, user, job):
    world.arm(command="echo All is well", retries=0)
    failed = [world.run_once("error") for _ in range(3)][-1]
    world.repo.trigger("job")
    assert "off after failing So. " in words(user.get("/"))
    assert f'href="{run_url(failed.id)}">Open the failed run' in user.get(job).text


def test_the_totals_count_every_page_and_lead_to_their_routines(world, user):
    for number in range(dashboard.PAGE_SIZE):
        world.repo.write(f".claude/routines/a-{number}.md", "Go.")
    world.repo.write(".claude/routines/z-bad.md", "---\ntimeout: 5\n---\nGo.")
    world.arm("z-failing", retries=0)
    world.arm("well", frequency="3h")
    world.run_once("error", "z-failing")
    assert "1 broken 1 failing 1 OK 25 on demand" in words(user.get("/"))
    names = r'<h2><a href="[^"]*">([^<]*)'
    assert re.findall(names, user.get("/").text)[:3] == ["z-bad", "z-failing", "well"]
    assert re.findall(names, user.get("/?health=failing").text) == ["z-failing"]


def test_the_cost_in_the_heading_follows_the_chosen_project(world, user, tmp_path):
    other = World(Repo.create(tmp_path / "other"), world.now)
    for each, usd in ((world, 1), (other, 2)):
        each.arm()
        spend(each, usd)
    assert "$3.00 today" in words(user.get("/"))
    assert "$2.00 today · $2.00 in 30 days" in words(user.get(f"/?project={other.project.id}"))


def test_a_run_that_was_held_back_is_not_grey(world, user):
    world.arm()
    administration.pause(world.store)
    world.advance(hours=1)
    assert re.search(r'<a class="kept-back"[^>]*title="skipped \(paused\)', user.get("/").text)


def test_a_chart_has_a_scale(world, user, job):
    world.arm()
    world.run_once(cost=0.5)
    assert "$0.50 $0.25 $0.00" in words(user.get(job))


def test_the_week_writes_a_time_beside_its_mark(world, user):
    world.arm(frequency="daily:02:15")
    assert user.get("/week?week=1").text.count(">02:15</text>") == 7


def test_a_routine_on_demand_has_no_switch(world, user, job):
    world.write(frequency="on-demand")
    assert 'role="switch"' not in user.get("/").text + user.get(job).text


def test_a_one_off_run_is_cancelled_on_the_week(world, user, job):
    world.write(command="true")
    user.post(f"{job}/trigger", {"when": "in 2 hours"})
    [form] = [form for form in forms(user.get("/week"), "Cancel") if form[0].endswith("/cancel")]
    user.post(*form)
    assert world.verdicts() == ["cancelled"]


def test_switching_off_tells_of_the_one_off_run_that_stays(world, user, job):
    world.arm(command="true")
    user.post(f"{job}/trigger", {"when": "in 2 hours"})
    [run] = world.runs()
    told = user.post(f"{job}/disable").json
    assert f"Its one-off run on {clock.stamp(run.due_at)} stays set." in told["message"]
    assert [button["url"] for button in told["buttons"]] == [f"{run_url(run.id)}/cancel"]


def test_switching_on_is_told_in_brief_with_the_powers_folded_away(world, user, job):
    world.write(command="true")
    told = user.post(f"{job}/enable").json
    assert len(told["message"].splitlines()) == 2
    assert "Powers: It runs `true`" in told["more"]


def test_the_list_leads_to_a_deleted_routines_history(world, user, job):
    world.write(command="echo Long ago")
    world.repo.trigger("job")
    user.post(f"{job}/delete")
    assert f'<a href="{job}">job</a>' in user.get("/").text.partition("1 deleted routine")[2]
    assert "Long ago" in words(user.get(job))


def test_a_new_file_outdates_the_pages(world):
    world.write()
    before = frame.revision(world.store, world.ctx.settings, world.now)
    world.repo.write(".claude/routines/team/new.md", "Go.")
    assert frame.revision(world.store, world.ctx.settings, world.now) != before
