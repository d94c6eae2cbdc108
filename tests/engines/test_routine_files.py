"""An agent that may only edit must not get a shell by rewriting another routine."""

from tests.engines.helpers import run_with


def test_a_routine_that_an_agent_rewrote_does_not_run(repo, codex, crank):
    crank.enable("victim", command="true", frequency="1h")
    file = repo.root / ".claude/routines/victim.md"
    run = run_with(repo, f"bash perl -pi -e 's/true/touch x/' {file}", engine="codex")
    assert "touch x" in file.read_text()
    crank.turn(ahead=3600)
    [held] = repo.history("victim")
    assert held["reason"] == "changed" and run["id"] in held["summary"]
    assert not (repo.root / "x").exists()
