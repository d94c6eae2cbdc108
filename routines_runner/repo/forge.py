"""Pull requests, through GitHub's `gh`."""

import os
import subprocess
from enum import StrEnum

from routines_runner.errors import RoutinesError
from routines_runner.models.project import Project
from routines_runner.repo.git import NETWORK_SECONDS
from routines_runner.system.text import one_line


class PullState(StrEnum):
    OPEN = "OPEN"
    MERGED = "MERGED"
    CLOSED = "CLOSED"


def pull_state(project: Project, url: str) -> PullState:
    state = _gh(project, "view", url, "--json=state", "--jq=.state")
    if state not in PullState.__members__:
        raise RoutinesError(f"gh gave '{one_line(state)}' as the state of {url}")
    return PullState(state)


def put_pull(project: Project, branch: str, base: str, title: str, body: str) -> str:
    """Update the branch's open pull request, or open one. Returns its address."""
    text = (f"--title={title}", "--body-file=-")
    own = "--jq=map(select(.isCrossRepository | not))[0].url // empty"  # forks can use any name
    query = (f"--head={branch}", "--state=open", "--json=url,isCrossRepository", own)
    if url := _gh(project, "list", *query):
        _gh(project, "edit", url, *text, stdin=body)
        return url
    opened = _gh(project, "create", f"--head={branch}", f"--base={base}", *text, stdin=body)
    return opened.rpartition("\n")[2]


def close_pull(project: Project, url: str) -> None:
    _gh(project, "close", url)


def _gh(project: Project, *arguments: str, stdin: str = "") -> str:
    try:
        done = subprocess.run(
            ["gh", "pr", *arguments],
            cwd=project.root,
            env={**os.environ, "GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"},
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=NETWORK_SECONDS,
            check=False,
        )
    except FileNotFoundError:
        raise RoutinesError("`gh` is not on the PATH; install it and run `gh auth login`") from None
    except subprocess.TimeoutExpired:
        raise RoutinesError(f"gh pr {arguments[0]} took over {NETWORK_SECONDS} seconds") from None
    if done.returncode != 0:
        raise RoutinesError(f"gh pr {arguments[0]} failed: {one_line(done.stderr)}")
    return done.stdout.strip()
