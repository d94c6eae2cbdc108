import pytest


def test_an_open_gate_runs_in_the_project_before_the_worktree_is_made(repo):
    gate = "pwd; git worktree list | wc -l"
    repo.routine("r", command='echo "$ROUTINE_GATE_OUTPUT" | xargs', gate=gate, worktree=True)
    assert repo.trigger("r")["summary"] == f"{repo.root} 1"


@pytest.mark.parametrize("placeholder", ["{{ gate_output }}", "{{gateOutput}}", ""])
def test_the_output_replaces_its_placeholder_or_is_appended(repo, placeholder):
    repo.routine("r", f"Before\n{placeholder}\nafter.", gate="true")
    prompt = repo.json("trigger", "r", "--dry-run")["prompt"]
    assert prompt.count("(the gate's output)") == 1
    assert (prompt.index("(the gate's output)") < prompt.index("after.")) == bool(placeholder)
    assert "{{" not in prompt


def test_long_output_is_cut_between_lines_and_the_run_and_the_owner_are_told(repo):
    command = 'echo "$ROUTINE_GATE_OUTPUT" | tail -1; echo "$ROUTINE_CUT"'
    repo.routine("r", command=command, gate="seq -f src/package/some_module_%03g.py 400")
    run = repo.trigger("r")
    cut = "the gate's output is cut after 264 lines, as it is over 8 KB"
    assert repo.routines("logs", "r", "--answer").out.splitlines() == [
        "src/package/some_module_264.py",
        cut,
    ]
    assert run["warnings"] == [f"{cut}."]


def test_no_part_of_a_line_is_given(repo):
    gate = "yes é | tr -d '\\n' | head -c 90000"
    repo.routine("r", command='printf %s "$ROUTINE_GATE_OUTPUT" | wc -c', gate=gate)
    run = repo.trigger("r")
    assert run["summary"] == "0"
    assert run["warnings"] == ["the gate's output is left out, as its first line is over 8 KB."]


def test_output_of_exactly_8_kb_is_whole(repo):
    repo.routine(
        "r", command='echo "${#ROUTINE_GATE_OUTPUT}$ROUTINE_CUT"', gate="printf '%8192d\\n' 1"
    )
    run = repo.trigger("r")
    assert (run["summary"], run["warnings"]) == ("8192", [])


@pytest.mark.parametrize(("lines", "is_told"), [(5000, True), (50, False)])
def test_an_agent_is_told_when_it_gets_only_part_of_the_output(repo, claude, lines, is_told):
    repo.routine("r", "Look at each.", gate=f"seq {lines}")
    repo.trigger("r")
    sent = str([request["body"] for request in claude.requests])
    assert ("You were not given everything" in sent) == is_told


def test_a_shut_gate_skips_with_no_log_and_no_agent(repo, claude):
    repo.routine("r", "Work.", gate="echo no mail; exit 1", worktree=True)
    run = repo.json("trigger", "r")
    assert (run["status"], run["reason"], run["log"], run["cost_usd"]) == (
        "skipped",
        "gate",
        None,
        None,
    )
    assert "no mail" in run["diagnostics"]
    assert not list(repo.root.glob("documents/**/*.log"))
    assert not claude.requests


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"gate": "exit 75"}, "exited with 75"),
        ({"gate": "./README.md"}, "exited with 126"),
        ({"gate": "no-such-program"}, "exited with 127"),
        ({"gate": "exec sleep 600", "gate_timeout": "0.1s"}, "took over 0.1s"),
    ],
)
def test_a_gate_that_cannot_tell_runs_the_routine_unless_it_fails_shut(repo, keys, cause):
    repo.routine("open", command="true", **keys)
    repo.routine("shut", command="true", gate_fail_open=False, **keys)
    opened, shut = repo.trigger("open"), repo.trigger("shut")
    assert (opened["status"], shut["status"], shut["reason"]) == ("succeeded", "skipped", "gate")
    assert cause in opened["diagnostics"] and cause in shut["summary"]


def test_the_timeout_is_30_seconds_and_at_most_120(repo):
    repo.routine("usual", command="true", gate="true")
    repo.routine("slow", command="true", gate="true", gate_timeout="121s")
    assert repo.json("show", "usual")["settings"]["gate_timeout"] == 30
    [problem] = repo.json("check", code=1)
    assert "slow.md" in problem["file"] and "120" in problem["message"]


def test_diagnostics_are_cleaned_redacted_and_bounded(repo, home):
    (home / "routines").mkdir()
    (home / "routines/secrets.env").touch(0o600)
    (home / "routines/secrets.env").write_text("TOKEN=hunter2-token\n")
    gate = r"""printf '\033[31m%s\033[0m refused\n' "$TOKEN" >&2; seq 9000; exit 1"""
    repo.routine("r", command="true", gate=gate, secrets=["TOKEN"])
    assert repo.trigger("r")["reason"] == "gate"
    [run] = repo.history("r")
    assert "\n[redacted] refused\n1\n2\n" in run["diagnostics"]
    assert len(run["diagnostics"].encode()) <= 4096
    assert "hunter2" not in str(run)


def test_force_passes_the_gate_by(repo):
    repo.routine("r", command="echo ran", gate="touch asked; exit 1")
    assert repo.trigger("r", "--force")["summary"] == "ran"
    assert not (repo.root / "asked").exists()


def test_list_shows_the_next_time_as_a_check(repo, crank):
    crank.enable("r", command="true", gate="false", frequency="1h")
    assert ", if there is work" in repo.routines("list").out


def test_the_gate_is_not_asked_again_for_a_retry(repo, crank):
    keys = {"gate": "echo >> asked", "retries": 1, "retry_delay": "1s"}
    crank.enable("r", command="false", frequency="1h", **keys)
    crank.turn(ahead=3601)
    assert [run["attempts"] for run in repo.history("r")] == [2]
    assert (repo.root / "asked").read_text() == "\n"
