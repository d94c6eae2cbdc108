"""No page, and no button's answer, names a command for something that a page can do."""

import re

import pytest

from routines_runner.models.outcomes import Reason
from routines_runner.operations import administration
from routines_runner.web.site import entry_url, proposal_url, routine_url, run_url
from tests.support.world import configure
from tests.web.serving import forms, words

pytestmark = pytest.mark.usefixtures("no_daemon")

_ONLY_A_TERMINAL = "rename|secret set|daemon install"
_COMMAND = re.compile(rf"(?:`|<code>)routines (?!{_ONLY_A_TERMINAL})[^`<]*")


def routines_in_trouble(world):
    world.write("off")
    world.write("on-demand", frequency="on-demand")
    world.arm("failing", retries=0)
    for _ in range(3):
        world.run_once("error", "failing")
    world.arm("completed", max_runs=1)
    world.run_once(name="completed")
    for name in ("changed", "drifted", "idle", "gone", "invalid"):
        world.arm(name, frequency="9d" if name in ("drifted", "idle") else "1h")
    world.write("changed", permissions="full")
    world.write("drifted", frequency="2h")
    world.write("idle", frequency="on-demand")
    world.write("invalid", timeout=5)
    (world.project.routines / "gone.md").unlink()
    world.store.switches.update(world.arm("runaway"), runaway=True)
    world.advance(hours=1)


def work_that_waits(world):
    world.arm("draft", notify="desktop", send="review")
    world.run_once(name="draft", answer="Dear team.")
    world.arm("question", frequency="2h")
    world.advance(hours=2)
    world.store.runs.update(world.finish(name="question"), asking=True, reason=Reason.QUESTION)
    world.arm("approval", approval="required")
    world.arm("proposal", command="echo a >> a", worktree=True, when_pending="skip")
    world.repo.trigger("proposal")
    world.advance(hours=1)


def a_hold(world):
    world.arm()
    world.run_once("auth")
    world.advance(hours=1)


def a_usage_limit(world):
    world.arm()
    world.run_once("usage-limit")


def a_pause_and_a_spent_budget(world):
    configure("daily_budget = 1")
    world.arm()
    world.run_once(cost=2)
    world.advance(hours=1)
    administration.pause(world.store)
    world.advance(hours=1)


@pytest.mark.parametrize(
    "bring_about",
    [routines_in_trouble, work_that_waits, a_hold, a_usage_limit, a_pause_and_a_spent_budget],
)
def test_no_page_names_one(world, user, bring_about):
    bring_about(world)
    runs = world.store.runs.all()
    names = {*world.ctx.library.names(), *(run.routine for run in runs)}
    pages = [
        *("/", "/week", "/inbox"),
        *(routine_url(world.project.id, name) for name in names),
        *(run_url(run.id) for run in runs),
        *map(proposal_url, world.store.proposals.all()),
    ]
    for url in pages:
        page = user.get(url)
        assert words(page)
        assert _COMMAND.findall(page.text) == [], url


def test_no_answer_to_a_switch_names_one(world, user):
    routines_in_trouble(world)
    for name in [*world.ctx.library.names(), "unknown"]:
        for verb in ("enable", "disable"):
            answer = user.post(f"{routine_url(world.project.id, name)}/{verb}")
            assert _COMMAND.findall(answer.text) == [], name


def test_no_refusal_of_an_old_button_names_one(world, user):
    world.repo.routine("job", command="echo a >> a", worktree=True)
    first = world.repo.trigger("job")["id"]
    [proposal] = world.store.proposals.all()
    [accept] = forms(user.get(proposal_url(proposal)), "Accept")
    world.repo.trigger("job")
    old_buttons = [
        accept,
        (f"{entry_url(world.project.id, first)}-p/accept", {}),
        (f"{entry_url(world.project.id, first)}-d/accept", {}),
        (f"{proposal_url(proposal)}/mend", {}),
        (f"{run_url(first)}/dismiss", {}),
        (f"{run_url(first)}/approve", {}),
    ]
    for button in old_buttons:
        assert _COMMAND.findall(user.post(*button).error) == [], button


def test_a_refusal_has_its_next_step_as_a_button(world, user):
    world.arm()
    world.write(permissions="full")
    job = routine_url(world.project.id, "job")
    assert [button["url"] for button in user.post(f"{job}/enable").json["buttons"]] == [job]
