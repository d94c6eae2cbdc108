"""Hiding changes what is shown, and never what a run is given."""

import pytest

from routines_runner.models.runs import Request
from routines_runner.models.triggers import Trigger
from routines_runner.operations.projects import open_project
from routines_runner.scheduling.queue import queue_event
from routines_runner.system import paths
from routines_runner.system.secrets import remove_secret, set_secret
from tests.support.agent_clis import sent_to_the_model
from tests.support.repo import Repo, log_of, warnings_of
from tests.support.secrets import TOKEN

PATH = "src/admin/views.py"


@pytest.fixture(autouse=True)
def unrelated_secret():
    set_secret("PGUSER", "admin")


@pytest.fixture
def given(home):
    return lambda: (home / "given").read_text().splitlines()


def records(variable):
    return f'echo "${variable}" >> ~/given'


def test_a_gates_output_reaches_the_run_its_reply_and_its_replay(repo, given):
    repo.routine("job", command=records("ROUTINE_GATE_OUTPUT"), gate=f"echo {PATH}")
    repo.trigger("job")
    repo.routines("reply", "job", "Again.")
    repo.routines("try", "job", "--last", 1)
    assert given() == [PATH] * 3


def test_a_gates_output_reaches_for_each(repo):
    repo.routine("job", command="true", gate=f"echo {PATH}", for_each="echo $ROUTINE_GATE_OUTPUT")
    assert repo.trigger("job")["item"] == PATH


def test_a_gates_output_reaches_the_model_and_not_the_log(repo, claude):
    repo.routine("job", "Look at {{ gate_output }}", gate=f"echo {PATH}")
    run = repo.trigger("job")
    assert PATH in sent_to_the_model(claude) and "src/[redacted]/views.py" in log_of(run)


def test_a_retry_is_told_what_verify_printed(repo, claude, crank):
    keys = {"verify": "cat ~/path; false", "retries": 1, "retry_delay": "1s", "frequency": "1h"}
    repo.write("../home/path", PATH)
    crank.enable("job", "Work.", **keys)
    crank.turn(ahead=3600)
    assert sent_to_the_model(claude).count(PATH) == 2  # in the summary, and in the output


def test_a_follower_gets_its_predecessors_answer(repo, crank, given):
    repo.routine("job", command=f"echo {PATH}")
    crank.enable("next", command=records("ROUTINE_PAYLOAD"), after="job")
    run = repo.trigger("job")
    crank.turn()
    assert given() == [f"Run {run['id']} of job succeeded: {PATH}", "", PATH]


def test_a_routine_gets_its_notes_back(repo, given):
    command = f"{records('ROUTINE_NOTES')}; echo '<routine-notes>{PATH}</routine-notes>'"
    repo.routine("job", command=command, memory=True)
    repo.trigger("job")
    repo.trigger("job")
    assert given() == ["", PATH]


def test_guidance_outlasts_an_addition_and_an_edit(repo, program, given):
    repo.routine("job", command=records("ROUTINE_GUIDANCE"))
    repo.routines("reply", "job", "--keep", PATH)
    repo.routines("reply", "job", "--keep", "Be brief.")
    program("vi", 'perl -pi -e s/brief/kind/ "$1"')
    repo.routines("memory", "job", "--guidance", "--edit")
    repo.trigger("job")
    assert given() == [PATH, "", "Be kind."]


@pytest.mark.parametrize("change", [remove_secret, lambda name: set_secret(name, "other")])
def test_stored_text_stays_as_it_was_when_the_secret_changes(repo, given, change):
    repo.routine("job", command=records("ROUTINE_GUIDANCE"))
    repo.routines("reply", "job", "--keep", PATH)
    change("PGUSER")
    repo.trigger("job")
    assert given() == [PATH]


def test_outside_text_gets_no_secret_by_copying_its_stored_form(repo, crank, given):
    set_secret("TOKEN", TOKEN)
    repo.routine("job", command="true")
    run = repo.trigger("job", "--text", TOKEN)
    stored = open_project(repo.root).store.runs.get(run["id"]).request.payload
    crank.enable("other", command=records("ROUTINE_PAYLOAD"), frequency="1d")
    ctx = crank.ctx()
    queue_event(ctx, ctx.switch("other"), Trigger.GITHUB, "1", Request(payload=stored))
    crank.turn()
    repo.trigger("other", "--text", f"{stored} [secret TOKEN]")
    assert given() == ["[redacted]", "[redacted] [secret TOKEN]"]


def test_names_that_hold_a_secret_keep_working(tmp_path, given):
    repo = Repo.create(tmp_path / "admin")
    for number, value in enumerate(["main", "command", "succeeded", "manual", "routines"]):
        set_secret(f"WORD_{number}", value)
    command = f"{records('ROUTINE_NAME')}; echo $ROUTINE_RUN_ID >> admin.txt"
    repo.routine("admin-report", command=command, worktree=True, setup="true", memory=True)
    repo.trigger("admin-report")
    repo.routines("reply", "admin-report", "Again.")
    assert "Routine: admin-report" in repo.git("log", "-1", "routines/admin-report")
    repo.routines("accept", "admin-report")
    assert len((repo.root / "admin.txt").read_text().split()) == 2


@pytest.mark.parametrize("word", ["admin", "localhost", "5432"])
def test_a_teammate_gets_guidance_that_holds_a_short_word(team, given, word):
    ann, bob = team.of_two(command=records("ROUTINE_GUIDANCE"))
    with ann.machine():
        set_secret("PGUSER", word)
    ann.routines("reply", "job", "--keep", f"Use {word}.")
    bob.approve_guidance()
    team.advance(hours=1)
    bob.turn()
    assert given() == [f"Use {word}."]


def test_a_members_secrets_do_not_change_a_teammates_guidance(team):
    ann, bob = team.of_two(command="true")
    with ann.machine():
        set_secret("REGION", "us-east-1")
    bob.routines("reply", "job", "--keep", "Leave us-east-1 alone.")
    ann.poll()
    ann.poll()
    assert team.record()["memory"]["texts"] == {"guidance": "Leave us-east-1 alone."}


def test_a_teammates_addition_leaves_this_machines_guidance_whole(team, given):
    ann, bob = team.of_two(command=records("ROUTINE_GUIDANCE"))
    with ann.machine():
        set_secret("TOKEN", TOKEN)
    ann.routines("reply", "job", "--keep", f"Use {TOKEN}")
    bob.poll()
    bob.routines("reply", "job", "--keep", "Be brief.")
    ann.approve_guidance()
    team.advance(hours=1)
    ann.turn()
    assert given() == [f"Use {TOKEN}", "", "Be brief."]
    assert TOKEN not in str(team.record())


def test_guidance_outlasts_an_addition_while_the_key_is_away(repo, given):
    repo.routine("job", command=records("ROUTINE_GUIDANCE"))
    repo.routines("reply", "job", "--keep", PATH)
    key = paths.sealing_key_file()
    away = key.rename(key.with_suffix(".away"))
    repo.routines("reply", "job", "--keep", "More.")
    away.rename(key)
    repo.trigger("job")
    assert given() == [PATH, "", "More."]


def test_a_run_says_so_if_the_key_has_gone(repo):
    repo.routine("job", command="true")
    repo.routines("reply", "job", "--keep", PATH)
    paths.sealing_key_file().unlink()
    assert "sealing.key" in warnings_of(repo.trigger("job"))
