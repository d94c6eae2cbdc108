"""An alert says what waits, in which project, and how to answer it."""

import re
import shlex

from routines_runner.debts.sending import send_due
from routines_runner.models.runs import Request, new_run_id
from routines_runner.models.triggers import Trigger
from routines_runner.scheduling.queue import queue_event
from tests.support.listener import Listener
from tests.support.world import configure

QUESTION = "echo 'A keeps the API.'; echo 'B is faster.'; echo 'A or B?'; echo Routine-Status: ask"


def alerts(world, listener):
    send_due(world.store, world.ctx.settings, world.now)
    return listener.at("/pager")


def fire(world, text="Ship it"):
    request = Request(payload=text)
    return queue_event(world.ctx, world.ctx.switch("job"), Trigger.API, new_run_id(), request)


def test_a_questions_alert_has_all_of_it_with_the_project_and_the_command(repo, listener):
    repo.routine("job", command=QUESTION)
    run = repo.trigger("job")
    [alert] = listener.at("/pager")
    assert alert["message"].splitlines() == [
        "A or B?",
        f"Answer with `routines reply {run['id']}`.",
        f"Project: project ({repo.root})",
        "",
        "A keeps the API.",
        "B is faster.",
        "A or B?",
    ]


def test_it_links_to_the_page_if_the_daemon_serves_that(repo, listener):
    configure(f'{listener.config}\n[web]\nenabled = true\npublic_url = "https://routines.example/"')
    repo.routine("job", command=QUESTION)
    run = repo.trigger("job")
    assert f"\nhttp://127.0.0.1:7683/runs/{run['id']}\n" in listener.at("/pager")[0]["message"]


def test_an_approvals_alert_has_its_cause_and_the_command_that_starts_it(world, repo, listener):
    world.arm(approval="required")
    fire(world, "Deploy 1.2")
    [alert] = alerts(world, listener)
    assert alert["title"] == "job awaits your approval" and "Deploy 1.2" in alert["message"]
    repo.routines(*shlex.split(re.search("`routines (.*?)` starts it", alert["message"])[1]))
    assert world.verdicts() == ["queued"]


def test_a_hundred_approvals_are_one_alert(world, listener):
    world.arm(approval="required")
    for _ in range(100):
        fire(world)
    assert len(alerts(world, listener)) == 1


def test_a_run_that_each_hour_replaces_alerts_once_a_day(world, listener):
    world.arm(approval="required")
    for _ in range(20):  # from 8:00 on
        world.advance(hours=1)
    assert len(alerts(world, listener)) == 2


def test_once_a_person_has_decided_the_next_approval_alerts_again(world, repo, listener):
    world.arm(approval="required")
    repo.routines("approve", fire(world).id)
    fire(world)
    assert len(alerts(world, listener)) == 2


def test_a_proposals_message_says_what_waits_and_where(repo, listener):
    repo.routine("job", command="touch a; echo Add a", worktree=True, notify="team")
    run = repo.trigger("job")["id"]
    assert listener.at("/team")[0]["message"].splitlines() == [
        f"A proposal of job awaits review in project: `routines show {run}-p`",
        "",
        "Add a",
    ]


def test_a_message_that_got_no_clear_answer_is_in_doubt(repo, listener):
    listener.status = 504
    repo.routine("news", command="echo Two", notify="team")
    run = repo.trigger("news")["id"]
    for words in (["inbox"], ["why", "news"], ["show", run]):
        said = repo.routines(*words).out
        assert "may not have reached team" in said and "did not reach" not in said


def test_a_message_that_found_no_listener_did_not_arrive(repo, listener):
    with Listener() as down:
        configure(f'{listener.config}\ndown = "json://{down.address}"')
    repo.routine("news", command="echo Two", notify="down")
    assert "did not reach down" in repo.routines("trigger", "news").out


def test_a_draft_in_doubt_warns_that_sending_it_again_may_double_it(repo, listener):
    listener.status = 504
    repo.routine("news", command="echo Two", notify="team", send="review")
    said = repo.routines("approve", repo.trigger("news")["id"], code=1).out
    assert "To team: in doubt" in said and "look whether it arrived" in said
    assert "Not sent" not in repo.json("inbox")[0]["summary"]
