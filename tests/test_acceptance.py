"""The main job, from a wheel that is installed outside the checkout."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from tests.support.repo import log_of

CHECKOUT = Path(__file__).parents[1]


def output(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install_wheel(folder):
    """Into a new venv that borrows only the dependencies, so that no network is needed."""
    output(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, CHECKOUT)
    venv.create(folder / "venv", symlinks=True)
    python, [wheel] = folder / "venv/bin/python", folder.glob("*.whl")
    output(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    [packages] = folder.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    location = output(python, "-P", "-c", "import routines_runner as r; print(r.__file__)")
    assert location.startswith(str(packages))
    return folder / "venv/bin/routines"


def test_commit_a_routine_enable_it_and_read_its_log(repo, claude, tmp_path):
    routines = install_wheel(tmp_path / "install")
    name = ".claude/routines/nightly-review.md"
    script = "@stub bash git log --oneline\n@stub say Nothing risky.\n"
    repo.commit({name: (CHECKOUT / name).read_text() + script}, "Add the review")

    output(routines, "enable", "nightly-review", "--warmup", "1s", "--wait", cwd=repo.root)

    [run] = repo.history()
    assert (run["trigger"], run["status"], run["summary"]) == (
        "warmup",
        "succeeded",
        "Nothing risky.",
    )
    assert run["cost_usd"] > 0
    assert run["session_id"]
    log = log_of(run)
    assert f"directory: {os.environ['ROUTINES_HOME']}/worktrees/" in log
    assert "tool   Bash git log --oneline" in log
    assert "Add the review" in log.partition("tool   Bash")[2]
    registry = (repo.root / "documents/routine_logs/REGISTRY.md").read_text()
    assert f"(nightly-review/{Path(run['log']).name}) | succeeded: Nothing risky. |" in registry
    assert repo.git("status", "--porcelain") == ""
    assert len(repo.git("worktree", "list").splitlines()) == 1
    assert repo.git("branch", "--format=%(refname:short)") == "main"

    assert "docs-drift" in output(routines, "catalog", cwd=repo.root)  # the wheel has its data


def test_this_repositorys_digest_needs_no_account(repo):
    name = ".claude/routines/repo-digest.md"
    repo.commit({name: (CHECKOUT / name).read_text()})
    assert repo.trigger("repo-digest")["summary"] == "Commits: 2. Files touched: 2."
