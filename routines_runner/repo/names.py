"""The branches and refs that the runner owns."""

import hashlib
import re

from routines_runner.models.project import Project

PROPOSALS = "routines/"
RUN_REFS = "refs/routine-runs"
START_REFS = "refs/routine-starts"
_LONGEST_PART = 80  # in bytes; a ref is a file name, and may hold two parts


def _for_git(name: str) -> str:
    """The name itself if git accepts it. A changed one gets a hash, so that two never meet."""
    safe = re.sub(r"[\s\x00-\x1f\x7f~^:?*\[\\/]|\.\.+|@\{|\.lock$|^\.|\.$", "-", name)
    safe = safe.encode()[:_LONGEST_PART].decode(errors="ignore")
    return name if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _scoped(project: Project, routine: str) -> str:
    """Projects in one repository share its refs, and may each have a routine of this name."""
    *folders, _ = project.prefix.split("/")
    return ("@" if folders else "") + "/".join(map(_for_git, [*folders, routine]))


def proposal_branch(project: Project, routine: str, item: str = "") -> str:
    return PROPOSALS + _scoped(project, routine) + (f"--{_for_git(item)}" if item else "")


def run_ref(run_id: str, attempt: int | str) -> str:
    return f"{RUN_REFS}/{run_id}/{attempt}"


def start_ref(run_id: str) -> str:
    return f"{START_REFS}/{run_id}"


def notes_ref(project: Project, routine: str) -> str:
    return f"refs/routine-memory/{_scoped(project, routine)}"


def team_ref(project: Project, routine: str) -> str:
    return f"refs/routine-team/{_scoped(project, routine)}"
