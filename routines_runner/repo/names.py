"""The branches and refs that the runner owns."""

import hashlib
import re

from routines_runner.models.project import Project

PROPOSALS = "routines/"
RUN_REFS = "refs/routine-runs"
START_REFS = "refs/routine-starts"
TEAM_REFS = "refs/routine-team/"
_LONGEST_PART = 80  # in bytes; a ref is a file name, and may hold two parts


def _for_git(name: str) -> str:
    """Return a name that git accepts. A changed one gets a hash, so that two never meet."""
    safe = re.sub(r"[\s\x00-\x1f\x7f~^:?*\[\\/]|\.\.+|@\{|\.lock$|^\.|\.$", "-", name)
    safe = safe.encode()[:_LONGEST_PART].decode(errors="ignore")
    if safe == name:
        return name
    return f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _scoped(project: Project, routine: str) -> str:
    """Return the name with the project's folder, as projects in one repository share its refs."""
    *folders, _ = project.prefix.split("/")
    name = "/".join(map(_for_git, [*folders, routine]))
    return f"@{name}" if folders else name


def proposal_branch(project: Project, routine: str, item: str = "") -> str:
    branch = PROPOSALS + _scoped(project, routine)
    return f"{branch}--{_for_git(item)}" if item else branch


def run_ref(run_id: str, attempt: int | str) -> str:
    return f"{RUN_REFS}/{run_id}/{attempt}"


def start_ref(run_id: str) -> str:
    return f"{START_REFS}/{run_id}"


def notes_ref(project: Project, routine: str) -> str:
    return f"refs/routine-memory/{_scoped(project, routine)}"


def team_ref(project: Project, routine: str, prefix: str) -> str:
    return prefix + _scoped(project, routine)
