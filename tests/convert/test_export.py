import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from routines_runner.engines import ENGINES
from routines_runner.operations import catalog
from routines_runner.settings import Price, load_settings
from tests.support import awkward
from tests.support.missing import skip_without
from tests.support.repo import Repo
from tests.support.world import configure

ACTIONLINT = Path(__file__).parents[2] / ".tools/bin/actionlint"


def export(repo, name, *options):
    result = repo.json("export", name, "--github-actions", *options)
    return yaml.safe_load(Path(result["file"]).read_text())


class Runner:
    """Runs a workflow's scripts in a fresh clone. What they would install is on the PATH."""

    def __init__(self, repo, folder, **secrets):
        self.kept, self.checkout = folder / "temp/kept", Repo(folder / "checkout")
        self.kept.mkdir(parents=True)
        repo.git("clone", "-q", str(repo.root), str(self.checkout.root))
        self._cwd = self.checkout.root
        self._values = {f"secrets.{name}": value for name, value in secrets.items()}
        self._env = {name: v for name, v in os.environ.items() if name != "ANTHROPIC_API_KEY"}
        self._env["RUNNER_TEMP"] = self._env["ROUTINES_HOME"] = str(folder / "temp")
        self._env["GITHUB_SHA"] = self.checkout.git("rev-parse", "HEAD")

    def step(self, step):
        def evaluated(text):
            return re.sub(r"\$\{\{ (\S+) \}\}", lambda m: self._values.get(m[1], ""), text)

        env = self._env | {name: evaluated(value) for name, value in step.get("env", {}).items()}
        argv = ["bash", "-e", "-c", step["run"]]
        return subprocess.run(argv, cwd=self._cwd, env=env, capture_output=True, text=True)

    def job(self, workflow):
        """The names of the steps that failed."""
        job = workflow["jobs"]["run"]
        self._cwd /= job.get("defaults", {}).get("run", {}).get("working-directory", "")
        steps = [step for step in job["steps"] if "run" in step]
        return [s["name"] for s in steps if "Install" not in s["name"] and self.step(s).returncode]

    def log(self):
        [file] = self.kept.glob("routine_logs/*/*.log")
        return file.read_text()


def test_a_workflow_obeys_until_and_brings_what_its_fallback_needs(repo, tmp_path, program):
    program("routines", "echo triggered")
    keys = {"frequency": "daily", "max_runs": 3, "fallback": "gemini"}
    repo.routine("job", "Go.", until="2020-01-01", **keys)
    said = repo.routines("export", "job", "--github-actions").out
    assert "GEMINI_API_KEY" in said and "`max_runs` does not end it" in " ".join(said.split())
    steps = {step.get("name"): step for step in export(repo, "job")["jobs"]["run"]["steps"]}
    assert ENGINES["gemini"].how_to_install in steps["Install the agent"]["run"]
    assert "GEMINI_API_KEY" in steps["Run the routine"]["env"]
    for event, runs in (("schedule", False), ("workflow_dispatch", True)):
        os.environ["GITHUB_EVENT_NAME"] = event
        done = Runner(repo, tmp_path / event).step(steps["Run the routine"])
        assert (done.returncode, "triggered" in done.stdout) == (0, runs)


def test_a_workflow_gets_the_prices_of_its_own_models_only(repo, tmp_path):
    configure('[prices]\n"home*" = { input = 1, output = 2 }\nother = { input = 0, output = 0 }')
    repo.routine("job", "Go.", engine="codex", model="homemade-1.5", budget=1)
    steps = {step.get("name"): step for step in export(repo, "job")["jobs"]["run"]["steps"]}
    Runner(repo, tmp_path).step(steps["Set the prices"])
    os.environ["ROUTINES_HOME"] = str(tmp_path / "temp")
    assert load_settings().prices == {"homemade-1.5": Price(1, 2)}


def test_actionlint_passes_every_kind_of_workflow(repo):
    if not ACTIONLINT.exists():
        skip_without("actionlint")
    for template in catalog.names():
        repo.routines("new", template, "--from", template)
    repo.routine("confined", command="true", sandbox=True)
    repo.routine("on: ${{ 'ü", command="true", frequency="90m", tz="Asia/Tokyo", secrets="TOKEN")
    repo.routine(
        "pr", "Go.", frequency="0 9 * jan-mar 5-7", worktree=True, deliver="pr", base="dev"
    )
    repo.routine("codex", "Go.", engine="codex")
    repo.routine("ends", "Go.", frequency="daily", until="2027-03-01", fallback="codex")
    routines = repo.json("list")
    for routine in routines:
        export(repo, routine["name"])
    files = list(repo.root.glob(".github/workflows/*.yml"))
    newer_than_actionlint = ("-ignore", 'unknown permission scope "vulnerability-alerts"')
    linted = subprocess.run(
        [ACTIONLINT, *newer_than_actionlint, *files], capture_output=True, text=True
    )
    assert (linted.returncode, len(files)) == (0, len(routines)), linted.stdout


def test_a_routine_that_reads_dependabots_alerts_gets_that_permission(repo):
    repo.routines("new", "--from", "security-advisories")
    assert export(repo, "security-advisories")["permissions"]["vulnerability-alerts"] == "read"


def test_a_monorepos_routine_runs_in_its_own_folder(repo, installed, tmp_path):
    app = awkward.monorepo(repo)
    app.routine("job", command="cp README.md copy.md", worktree=True)
    runner = Runner(repo, tmp_path)
    assert runner.job(export(app, "job")) == []
    assert [file.name for file in repo.root.glob(".github/workflows/*")] == [
        "routine-packages-app-job.yml"
    ]
    repo.git("fetch", str(runner.kept / "changes.bundle"), "routines/@packages/app/job")
    assert repo.git("show", "FETCH_HEAD:packages/app/copy.md") == "An app."


def test_an_agents_log_and_commits_are_kept(repo, claude, installed, tmp_path):
    repo.git("branch", "dev")
    repo.routine("notes", "@stub write notes.txt Hello", worktree=True, base="dev")
    runner = Runner(repo, tmp_path, CLAUDE_CODE_OAUTH_TOKEN="sk-ant-oat01-dummy")
    assert runner.job(export(repo, "notes")) == []
    assert "status: succeeded" in runner.log()
    repo.git("fetch", str(runner.kept / "changes.bundle"), "routines/notes:routines/notes")
    assert repo.git("show", "routines/notes:notes.txt") == "Hello"


def test_a_failure_fails_the_job_and_keeps_its_log_and_edits(repo, installed, tmp_path):
    command = 'echo "token $TOKEN"; echo new > new.txt; exit 3'
    repo.routine("it's $HOME", command=command, secrets="TOKEN", retries=0)
    runner = Runner(repo, tmp_path, TOKEN="swordfish-123")
    assert runner.job(export(repo, "it's $HOME")) == ["Run the routine"]
    assert "token [" in runner.log() and "swordfish" not in runner.log()
    repo.git("apply", str(runner.kept / "changes.patch"))
    assert (repo.root / "new.txt").read_text() == "new\n"


def test_a_later_job_continues_the_proposal_that_was_pushed(repo, installed, tmp_path):
    repo.routine("count", command="echo x >> count.txt", worktree=True, deliver="push")
    workflow = export(repo, "count")
    assert workflow["permissions"] == {"contents": "write"}
    for job in ("first", "second"):
        assert Runner(repo, tmp_path / job).job(workflow) == []
    assert repo.git("show", "routines/count:count.txt") == "x\nx"


@pytest.mark.parametrize(
    ("sysctl", "lifted"), [("echo 1", True), ("echo 0", False), ("false", False)]
)
def test_codex_gets_user_namespaces_where_they_are_restricted(
    repo, program, tmp_path, sysctl, lifted
):
    program("sysctl", sysctl), program("sudo", 'echo "$*"')
    repo.routine("it", "Go.", engine="codex")
    [step] = [
        s for s in export(repo, "it")["jobs"]["run"]["steps"] if "sandbox" in s.get("name", "")
    ]
    done = Runner(repo, tmp_path).step(step)
    said = "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0\n"
    assert (done.returncode, done.stdout) == (0, said if lifted else "")


def test_it_installs_only_from_where_the_user_says(repo, tmp_path):
    def install_step(*options):
        steps = export(repo, "it", "--force", *options)["jobs"]["run"]["steps"]
        return next(step for step in steps if step.get("name") == "Install the runner")

    repo.routine("it", "Go.")
    unset = Runner(repo, tmp_path).step(install_step())
    assert unset.returncode == 1 and "ROUTINES_INSTALL_FROM" in unset.stdout
    assert install_step("--install-from", "./vendor/runner")["env"] == {"SOURCE": "./vendor/runner"}


@pytest.mark.parametrize(
    ("keys", "crons"),
    [
        ({"frequency": "weekdays:17:30"}, ["30 17 * * 1-5"]),
        ({"frequency": "0 9 * * 7"}, ["0 9 * * 0"]),
        ({"frequency": ["daily:09:00", "monthly:18:00"]}, ["0 9 * * *", "0 18 1 * *"]),
        ({"frequency": "15m"}, ["0,15,30,45 * * * *"]),
        ({"frequency": "8h"}, ["0 0,8,16 * * *"]),
        ({"frequency": "7d"}, ["0 9 * * 1"]),
        ({"frequency": "2d"}, ["0 9 */2 * *"]),
        ({"frequency": "90m", "active_hours": "09:00-13:00"}, ["0 9,12 * * *", "30 10 * * *"]),
        (
            {"frequency": "*/30 * * * *", "active_hours": "22:30-02:00"},
            ["0,30 0,1,23 * * *", "30 22 * * *"],
        ),
    ],
)
def test_the_cadence_becomes_cron_in_its_own_zone(repo, keys, crons):
    repo.routine("it", "Go.", timezone="Europe/Berlin", **keys)
    schedule = export(repo, "it")["on"]["schedule"]
    assert schedule == [{"cron": cron, "timezone": "Europe/Berlin"} for cron in crons]


@pytest.mark.parametrize(
    "frequency",
    [
        "2m",
        "* * * * *",
        "7h",
        "auto",
        "once:2090-01-01T09:00",
        "0 9 L * *",
        "0 9 * * 1#2",
        "every other friday",
    ],
)
def test_a_cadence_that_github_cannot_keep_is_refused(repo, frequency):
    repo.routine("it", "Go.", frequency=frequency)
    assert "cannot run" in repo.routines("export", "it", "--github-actions", code=2).err
    assert repo.git("status", "--porcelain") == ""


def test_a_routine_that_needs_approval_gets_no_schedule(repo):
    repo.routine("it", "Go.", frequency="daily", approval="required")
    assert list(export(repo, "it")["on"]) == ["workflow_dispatch"]


def test_it_says_what_differs_and_keeps_an_edited_workflow(repo):
    repo.routine("it", "Go.", frequency="daily", for_each="ls", watch="src")
    said = repo.routines("export", "it", "--github-actions").out
    for part in ("Time zone", "No switch", "No history", "`for_each`", "on changes to src"):
        assert part in said
    edited = repo.write(".github/workflows/routine-it.yml", "Mine.")
    assert "--force" in repo.routines("export", "it", "--github-actions", code=2).err
    assert edited.read_text() == "Mine."


def test_every_agent_has_a_login_there():
    assert [name for name, engine in ENGINES.items() if not engine.key_variables] == ["command"]


def test_a_workflow_that_was_checked_out_with_crlf_does_not_differ(repo):
    repo.routine("job", command="true")
    first, file = export(repo, "job"), repo.root / ".github/workflows/routine-job.yml"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert export(repo, "job") == first


def test_a_sandbox_is_installed_there_even_if_only_the_config_gave_it(repo, program, tmp_path):
    configure("sandbox = true")
    repo.routine("it", command="true", sandbox={"read": ["~/data"]})
    said = repo.routines("export", "it", "--github-actions").out
    assert "Its cache is lost" in said and "makes ~/data" in said
    repo.routine("plain", command="true")
    [step] = [s for s in export(repo, "plain")["jobs"]["run"]["steps"] if "sandbox" in str(s)]
    program("sudo", "true"), program("sysctl", "true"), program("routines", 'echo "$*"')
    assert Runner(repo, tmp_path).step(step).stdout == "sandbox install\n"
    assert (tmp_path / "temp/config.toml").read_text() == "sandbox = true\n"
