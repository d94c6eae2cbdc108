"""`accept`, `reject` and `reply` take any inbox entry's id, or a name where that is clear."""

import pytest

from routines_runner.errors import RoutinesError
from routines_runner.models.replies import Speaker
from routines_runner.operations import verbs
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.proposals.verdicts import Terms
from routines_runner.triggers.reply import new_reply
from routines_runner.views.inbox import EntryKind, entries_of
from tests.support.repo import Repo

pytestmark = pytest.mark.slow

ADDS_A_FILE = "touch file-$(ls | grep -c .); echo Add a file"
ASKS = 'eval "${ROUTINE_REPLY:-echo Which one?; echo Routine-Status: ask}"'


def ids(repo):
    return {entry["kind"]: entry["id"] for entry in repo.json("inbox")}


def propose(repo, **keys):
    repo.routine("job", command=ADDS_A_FILE, worktree=True, **keys)
    repo.trigger("job")
    return ids(repo)["proposal"]


@pytest.fixture
def waiting(world, repo):
    """The id of a run that awaits approval."""
    world.arm(approval="required")
    world.advance(hours=1)
    return ids(repo)["approval"]


def test_the_inbox_prints_the_id_that_accepts_a_proposal(repo):
    proposal = propose(repo)
    assert proposal in repo.routines("inbox").out
    repo.routines("accept", proposal)
    assert (repo.root / "file-1").exists()


def test_the_id_of_its_last_run_accepts_a_proposal_too(repo):
    propose(repo)
    repo.routines("accept", repo.history("job")[0]["id"])
    assert (repo.root / "file-1").exists()


def test_an_id_works_from_another_project(repo, tmp_path):
    proposal = propose(repo)
    Repo.create(tmp_path / "other").routines("accept", proposal)
    assert (repo.root / "file-1").exists()


def test_the_diff_of_an_id_has_all_that_the_id_would_accept(repo):
    propose(repo)
    repo.trigger("job")
    patch = repo.routines("diff", ids(repo)["proposal"]).out
    assert "file-1" in patch and "file-2" in patch


@pytest.mark.parametrize("verb", ["accept", "reject"])
def test_an_id_from_before_a_newer_run_is_refused_with_the_new_id(repo, verb):
    old = propose(repo)
    repo.trigger("job")
    new = ids(repo)["proposal"]
    for given in (old, repo.history("job")[0]["id"]):
        assert f"its id is now {new}" in repo.routines(verb, given, code=1).err
    assert ids(repo) == {"proposal": new}


def test_a_run_that_adds_to_a_proposal_while_it_is_being_accepted_stops_that(world, repo):
    propose(repo)
    branch = ProposalBranch(world.ctx, "job")
    chosen = branch.pending()
    repo.trigger("job")
    with pytest.raises(RoutinesError, match="has just changed"):
        branch.accept(chosen, None, Terms())


def queue_reply(world, run_id):
    to = world.store.runs.get(run_id)
    world.store.runs.add(new_reply(world.ctx, to, Speaker.OWNER, "Shorter."))


@pytest.mark.parametrize("words", ["accept {}-p", "reject {}-p", "drop {}", "accept --all"])
def test_a_proposal_takes_no_verdict_while_a_reply_to_it_is_under_way(world, repo, words):
    proposal = propose(repo)
    run_id = proposal.removesuffix("-p")
    queue_reply(world, run_id)
    assert "a reply to it is queued" in repo.routines(*words.format(run_id).split(), code=None).err
    assert ids(repo) == {"proposal": proposal}


@pytest.mark.parametrize("verb", ["accept", "approve", "reject"])
def test_a_draft_takes_no_verdict_while_a_reply_to_it_is_under_way(world, repo, listener, verb):
    world.arm(notify="team", send="review")
    run = world.run_once(answer="The old version.")
    queue_reply(world, run.id)
    assert "a reply to it is queued" in repo.routines(verb, run.id, code=2).err
    assert ("draft" in ids(repo), listener.at("/team")) == (True, [])


def test_a_name_takes_the_proposal_as_it_is_though_a_reply_is_under_way(world, repo):
    queue_reply(world, propose(repo).removesuffix("-p"))
    repo.routines("accept", "job")
    assert (repo.root / "file-1").exists()


def test_an_id_that_was_accepted_does_not_take_the_next_proposal(repo):
    old = propose(repo)
    repo.routines("accept", old)
    repo.trigger("job")
    assert "has been accepted already" in repo.routines("accept", old, code=2).err


def test_a_proposal_keeps_its_id_when_the_history_has_lost_its_run(world, repo):
    proposal = propose(repo)
    world.store.runs.remove(world.store.runs.get(repo.history("job")[0]["id"]))
    repo.routines("accept", proposal)
    assert (repo.root / "file-1").exists()


def test_a_runs_draft_and_its_proposal_each_have_an_id(repo, listener):
    proposal = propose(repo, notify="team", send="review")
    repo.routines("accept", ids(repo)["draft"])
    assert (len(listener.at("/team")), ids(repo)) == (1, {"proposal": proposal})


def test_a_draft_does_not_offer_the_diff_of_its_runs_proposal(repo, listener):
    proposal = propose(repo, notify="team", send="review")
    assert "routines diff" in repo.routines("show", proposal).out
    assert "routines diff" not in repo.routines("show", ids(repo)["draft"]).out


def test_a_run_with_two_entries_is_refused_with_both_ids(repo, listener):
    propose(repo, notify="team", send="review")
    refusal = repo.routines("accept", repo.history("job")[0]["id"], code=2).err
    assert all(entry in refusal for entry in ids(repo).values())


def test_a_name_means_the_proposal_whatever_else_waits(repo, listener):
    propose(repo, notify="team", send="review")
    repo.routines("accept", "job")
    assert list(ids(repo)) == ["draft"]


def test_a_name_sends_no_draft_in_place_of_a_proposal_that_was_just_merged(repo, listener):
    propose(repo, notify="team", send="review")
    repo.git("merge", "-q", "routines/job")
    repo.routines("accept", "job", code=2)
    assert listener.at("/team") == []


def test_a_name_with_several_entries_is_refused_with_their_ids(repo):
    repo.routine("job", command="echo News")
    runs = [repo.trigger("job")["id"] for _ in range(2)]
    refusal = repo.routines("accept", "job", code=2).err
    assert all(f"{run}  answer: News" in refusal for run in runs)


@pytest.mark.parametrize(
    ("verb", "status"),
    [("accept", "queued"), ("approve", "queued"), ("reject", "cancelled"), ("deny", "cancelled")],
)
def test_a_name_decides_on_its_only_waiting_run(repo, waiting, verb, status):
    repo.routines(verb, "job")
    assert repo.history("job")[0]["status"] == status


def test_approve_never_merges_a_proposal(repo):
    proposal = propose(repo)
    for given in ("job", proposal):
        assert "approval" in repo.routines("approve", given, code=2).err


def test_an_approvals_id_does_not_go_on_to_accept_what_the_run_made(repo, crank):
    crank.enable("job", command=ADDS_A_FILE, worktree=True, frequency="1h", approval="required")
    crank.turn(ahead=3600)
    approval = ids(repo)["approval"]
    repo.routines("accept", approval)
    crank.turn(ahead=3600)
    assert "is not in the inbox" in repo.routines("accept", approval, code=2).err
    assert list(ids(repo)) == ["proposal"]


def test_a_reply_to_an_approval_starts_the_run_with_that_note(world, repo, waiting):
    repo.routines("reply", waiting, "Only the docs.")
    [run] = world.runs()
    assert (run.status, run.request.note) == ("queued", "Only the docs.")


def test_show_says_what_an_approval_would_run_and_how_to_decide(repo, crank):
    crank.enable("job", command="make deploy", frequency="1h", approval="required")
    crank.turn(ahead=3600)
    approval = ids(repo)["approval"]
    shown = " ".join(repo.routines("show", approval).out.split())
    assert "It runs `make deploy`" in shown and f"Deny routines reject {approval}" in shown


def test_an_entrys_id_serves_wherever_a_runs_id_does(repo, waiting):
    repo.routines("cancel", waiting)
    assert repo.json("show", waiting)["status"] == "cancelled"


def test_a_question_is_answered_by_its_id(repo):
    repo.routine("job", command=ASKS)
    repo.trigger("job")
    assert repo.json("reply", ids(repo)["question"], "echo That one")["summary"] == "That one"


def test_a_question_cannot_be_accepted_and_says_how_to_answer(repo):
    repo.routine("job", command=ASKS)
    repo.trigger("job")
    question = ids(repo)["question"]
    assert f"routines reply {question}" in repo.routines("accept", question, code=2).err


def test_rejecting_a_question_dismisses_it(repo):
    repo.routine("job", command=ASKS)
    repo.trigger("job")
    repo.routines("reject", ids(repo)["question"])
    assert ids(repo) == {}


def test_an_id_that_nothing_has_is_not_taken_for_a_name(repo):
    assert "is not in the inbox" in repo.routines("accept", "0123456789-p", code=2).err


def test_an_option_for_proposals_does_not_approve_a_run(repo, waiting):
    assert "for a proposal" in repo.routines("accept", "job", "--squash", code=2).err
    assert ids(repo) == {"approval": waiting}


def test_an_entry_says_what_its_verbs_do(world, waiting):
    [entry] = entries_of(world.ctx)
    assert (entry.about, verbs.labels(entry)[verbs.Verb.REJECT]) == (EntryKind.APPROVAL, "Deny")
