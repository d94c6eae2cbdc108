import json

import pytest

from routines_runner.store.schema import MIGRATIONS
from tests.compatibility.snapshots import HERE, SECRET, observe, restore
from tests.support.world import START, World, configure


@pytest.fixture(params=range(1, len(MIGRATIONS) + 1))
def snapshot(request):
    """Every schema has one."""
    return HERE / f"schema-{request.param}"


def as_far_as(earlier, now):
    """Later releases may add fields."""
    if isinstance(earlier, dict):
        return {key: as_far_as(value, now[key]) for key, value in earlier.items()}
    if isinstance(earlier, list):
        return [as_far_as(*pair) for pair in zip(earlier, now, strict=True)]
    return now


def test_it_opens_whole(snapshot, tmp_path):
    earlier = json.loads((snapshot / "seen.json").read_text())
    assert {entry["kind"] for entry in earlier["inbox"]} >= {"proposal", "approval", "failure"}
    repo = restore(snapshot, tmp_path / "project")
    configure('[engines.claude]\nexecutable = "/bin/sh"')  # or its routines would lack their agent
    assert as_far_as(earlier, observe(repo)) == earlier


def test_its_switches_still_fire_and_its_proposal_can_be_accepted(snapshot, tmp_path):
    repo = restore(snapshot, tmp_path / "project")
    world = World(repo, START)
    world.advance(days=6)
    assert world.verdicts("nightly")[-1] == "running"
    repo.routines("accept", "docs")
    assert (repo.root / "NOTES.md").read_text() == "line\n"
    assert repo.json("stats", "docs", "--days", 10_000)[0]["rejected"] == 1


def test_a_proposal_of_a_release_has_its_run_and_claims_no_pass(tmp_path):
    repo = restore(HERE / "schema-2", tmp_path / "project")
    [entry] = [each for each in repo.json("inbox") if each["kind"] == "proposal"]
    assert entry["verified"] == "none"
    assert entry["runs"][-1]["commits"] == [repo.git("rev-parse", entry["branch"])]


def test_a_secret_that_was_stored_sealed_still_reaches_a_run(tmp_path, home):
    repo = restore(HERE / "schema-3", tmp_path / "project")
    repo.trigger("told")
    assert (home / "told").read_text() == f"Use {SECRET}.\n"


def test_a_run_in_the_checkout_can_still_be_undone(tmp_path):
    repo = restore(HERE / "schema-3", tmp_path / "project")
    repo.routines("reject", repo.history("tidy")[0]["id"])
    assert (repo.root / "draft.md").read_text() == "Not committed.\n"
