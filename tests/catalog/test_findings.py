"""From `init` to a verified fix, with the routines as they ship and the real Claude Code."""

import json

import pytest

from routines_runner.system import paths
from tests.actions.desk import block
from tests.support import model_stub
from tests.support.agent_clis import sent_to_the_model
from tests.support.sandbox import lend_runtime

PROOF = "Its input is a total of 50."
FINDING = block(f"{'Some detail. ' * 40}{PROOF}", name="fix", key="postage", title="Wrong postage")
FIXES = "@stub bash sed -i 's/<=/</' shop.js\n@stub say Ship for free from 50\n"


@pytest.fixture
def night(repo, claude, crank, home, monkeypatch):
    """Commits something, and has the review give this answer."""
    (home / ".npmrc").write_text("offline=true\nupdate-notifier=false\n")
    package = json.dumps({"scripts": {"test": "node shop.js"}})
    repo.commit({"package.json": package, "shop.js": "50 <= 50", ".gitignore": "node_modules"})
    scripted = model_stub.next_turn
    answers = []

    def next_turn(history):
        if any("A review found this" in (text or "") for text in history):
            return scripted([text and FIXES for text in history])
        turn = scripted(["@stub say"])
        turn.arg = f"{answers[-1]}\nRoutine-Status: quiet"
        return turn

    def night(answer):
        answers.append(answer)
        repo.git("add", ".")
        repo.commit({"news": str(len(answers))})
        assert repo.trigger("nightly-review")["status"] == "succeeded"
        return repo.json("inbox")

    monkeypatch.setattr(model_stub, "next_turn", next_turn)
    return night


@pytest.mark.parametrize("sandboxed", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
@pytest.mark.linux("GNU sed")
def test_three_nights_of_one_finding_lead_to_one_verified_proposal(repo, night, crank, sandboxed):
    if sandboxed:
        lend_runtime(paths.state_folder())
    assert ("in the sandbox" in repo.routines("init").out) == sandboxed
    night(FINDING)
    repo.routines("enable", "nightly-review", "--no-warmup")
    night(FINDING)
    [finding] = night(FINDING.replace("Wrong postage", "Postage is charged at 50"))
    repo.routines("accept", finding["id"])
    crank.turn()
    [proposal] = repo.json("inbox")
    assert (proposal["routine"], proposal["verified"]) == ("nightly-review-fix", "passed")
    repo.routines("accept", proposal["id"])
    assert (repo.root / "shop.js").read_text() == "50 < 50"


@pytest.mark.exhaustive
def test_a_later_night_is_told_the_whole_finding_and_can_withdraw_it(repo, night, claude):
    repo.routines("init")
    night(FINDING)
    assert night(block("It is mended.", name="fix", key="postage", withdraw="true")) == []
    assert PROOF in sent_to_the_model(claude)


@pytest.mark.exhaustive
def test_a_declined_finding_never_returns(repo, night):
    repo.routines("init")
    [finding] = night(FINDING)
    repo.routines("reject", finding["id"], "--reason", "It is meant")
    assert night(FINDING.replace("Wrong postage", "Postage is charged at 50")) == []
