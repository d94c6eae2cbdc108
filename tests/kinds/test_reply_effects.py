"""A reply's answer is for the person who asked. Asking why changes nothing."""

import pytest

from routines_runner.operations.projects import open_project
from tests.support.agent_clis import sent_to_the_model

pytestmark = pytest.mark.slow

ASKS = "echo Which one?; echo Routine-Status: ask"
FAILS = "exit 1"
EXPLAINS = "echo Because.; echo Routine-Status: explained"
NEW_DRAFT = "printf 'Shorter now.\\n<routine-draft>\\nHi\\n</routine-draft>\\n'"


@pytest.fixture
def begin(repo, crank, listener):
    """Runs a routine that does what it is told, with a channel, a report and a follower."""

    def begin(script, **keys):
        command = 'eval "${ROUTINE_REPLY:-$ROUTINE_PAYLOAD}"'
        repo.routine("job", command=command, notify=["team"], output="report.md", **keys)
        crank.enable("next", command="true", after={"routine": "job", "on": "finished"})
        return repo.trigger("job", "--text", script)

    return begin


@pytest.fixture
def effects(repo, listener):
    def effects():
        report = repo.root / "documents/routine_reports/report.md"
        lines = report.read_text().splitlines() if report.exists() else []
        return {
            "sent": [message["message"] for message in listener.at("/team")],
            "reported": [line for line in lines if line and not line.startswith("#")],
            "followers": len(repo.history("next")),
        }

    return effects


def reply(repo, script):
    return repo.json("reply", "job", script, code=None)


def drafts(repo):
    return [entry["text"] for entry in repo.json("inbox") if entry["kind"] == "draft"]


@pytest.mark.parametrize("script", ["echo Because.", EXPLAINS, NEW_DRAFT, FAILS])
def test_a_reply_to_an_answer_is_not_sent_reported_or_followed(repo, begin, effects, script):
    begin("echo Hello")
    reply(repo, script)
    assert effects() == {"sent": ["Hello"], "reported": ["Hello"], "followers": 1}


@pytest.mark.parametrize("setback", [ASKS, FAILS])
def test_the_reply_that_completes_held_up_work_is_sent_once(repo, begin, effects, setback):
    begin(setback)
    followers = effects()["followers"]
    reply(repo, "echo Done")
    reply(repo, "echo Because.")
    assert effects() == {"sent": ["Done"], "reported": ["Done"], "followers": followers + 1}


@pytest.mark.parametrize("setback", [ASKS, FAILS])
def test_a_reply_that_held_up_only_itself_is_not_completed_in_public(repo, begin, effects, setback):
    begin("echo Hello")
    reply(repo, setback)
    reply(repo, "echo Because.")
    assert effects()["sent"] == ["Hello"]


@pytest.mark.parametrize("setback", [ASKS, FAILS])
def test_explaining_why_work_is_held_up_does_not_complete_it(repo, begin, effects, setback):
    begin(setback)
    before = effects()
    assert (reply(repo, EXPLAINS)["reason"], effects()) == ("explained", before)
    reply(repo, "echo Done")
    assert effects()["sent"] == ["Done"]


def test_a_question_and_its_item_stay_open_after_an_explanation(repo, begin):
    begin(ASKS, for_each="echo a")
    reply(repo, EXPLAINS)
    assert repo.json("inbox")[0]["kind"] == "question"
    assert repo.json("items", "job")[0]["state"] == "asking"


def test_a_questions_changes_outlast_an_explanation_unproposed(repo, begin):
    begin(f"echo a > a; {ASKS}", worktree=True)
    reply(repo, EXPLAINS)
    assert repo.git("branch", "--list", "routines/*") == ""
    reply(repo, "echo Done")
    assert repo.git("show", "routines/job:a") == "a"


def test_only_a_reply_can_be_an_explanation(begin, effects):
    assert (begin(EXPLAINS)["reason"], effects()["sent"]) == (None, ["Because."])


def test_a_reply_that_changes_the_proposal_starts_followers(repo, begin, effects):
    begin("echo a > a; echo Hello", worktree=True)
    before = effects()
    reply(repo, "echo b > b; echo Added b")
    assert effects() == before | {"followers": 2}


def test_a_reply_to_an_answer_forgives_no_strike(repo, begin, crank):
    first = begin("echo Hello", frequency="1h")
    repo.routines("enable", "job", "--no-warmup")
    ctx = open_project(repo.root)
    ctx.store.switches.update(ctx.switch("job"), strikes=2)
    repo.routines("reply", first["id"], "echo Because.")
    assert ctx.switch("job").strikes == 2


@pytest.mark.parametrize(
    "script", ["echo Because.", "echo 'I put one between <routine-draft> and </routine-draft>'"]
)
def test_a_draft_stays_if_the_answer_gives_no_new_one(repo, begin, effects, script):
    first = begin("echo Hello", send="review")
    reply(repo, script)
    assert drafts(repo) == ["Hello"]
    repo.routines("approve", first["id"])
    assert effects()["sent"] == ["Hello"]


def test_a_new_draft_takes_the_place_of_the_old_without_the_remark(repo, begin):
    begin("echo Hello", send="review")
    reply(repo, NEW_DRAFT)
    assert drafts(repo) == ["Hi"]


def test_the_terminal_says_that_a_reply_runs_the_command_again(repo):
    repo.routine("job", command="echo deploy", inputs={"to": ""})
    repo.trigger("job", "--input", "to=production")
    said = " ".join(repo.routines("reply", "job", "Why?").err.split())
    assert "A reply runs `echo deploy` again with to=production" in said


def test_an_agent_is_told_how_to_give_a_new_draft(repo, listener, claude):
    repo.routine("job", "@stub say Hello", notify=["team"], send="review")
    repo.trigger("job")
    repo.routines("reply", "job", "Shorter.")
    assert "between a line <routine-draft> and a line" in sent_to_the_model(claude)


def test_an_agent_that_gives_no_status_to_a_question_has_only_explained(repo, claude, listener):
    repo.routine("job", "@stub say Routine-Status: failed", notify=["team"])
    repo.trigger("job")
    assert repo.json("reply", "job", "@stub remark Because.\nWhy?")["reason"] == "explained"
    assert listener.at("/team") == []
