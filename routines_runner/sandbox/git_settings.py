"""git's settings inside the sandbox, and for the runner's git on files that were written there."""

import shlex

from msgspec.structs import replace

from routines_runner.models.project import Project
from routines_runner.repo.config import as_variables, is_known_filter, read_config
from routines_runner.repo.git import RUNNER_IDENTITY, git_of
from routines_runner.repo.worktree import Worktree
from routines_runner.system.environment import matches_any
from routines_runner.system.paths import expanded

# The person's config is not shown as it is, since it may hold tokens.
_SHARED_SETTINGS = """
    user.name user.email core.autocrlf core.eol core.filemode core.ignorecase core.symlinks
    core.precomposeunicode core.excludesfile core.attributesfile init.defaultbranch filter.*
"""
PATH_SETTINGS = ("core.excludesfile", "core.attributesfile")
_FILTER = r"^filter\..*\.(clean|smudge|process)$"


def for_inside(project: Project) -> dict[str, str]:
    """Return the person's git settings that a commit needs."""
    settings = read_config(git_of(project)) if project.git_dir else []
    found = {
        "user.name": RUNNER_IDENTITY["GIT_AUTHOR_NAME"],
        "user.email": RUNNER_IDENTITY["GIT_AUTHOR_EMAIL"],
    }
    for key, value in settings:
        if matches_any(key, _SHARED_SETTINGS.split()):
            found[key] = str(expanded(value)) if key in PATH_SETTINGS else value
    return found


def for_outside(worktree: Worktree) -> Worktree:
    """Return the same worktree, with a git that executes none of its files.

    A filter such as `./clean.sh` or `python -m nbstripout` would, so it runs in the checkout.
    """
    project = worktree.project
    top = shlex.quote(str(project.top))
    enter = f"cd {top} || exit; export GIT_WORK_TREE={top}; "
    of_submodules = ([f"--file={file}"] for file in worktree.admin.glob("modules/**/config"))
    listed = "".join(
        git_of(project).ask("config", "-z", *source, "--get-regexp", _FILTER) or ""
        for source in (*of_submodules, [])
    )
    filters = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))
    moved = []
    for key, command in filters.items():
        if command and not is_known_filter(command):  # those must run in the worktree
            prefix = enter if key.endswith("process") else enter.replace("%", "%%")  # as in `%f`
            moved.append((key, prefix + command))
    env = dict(project.env) | as_variables(moved)
    project = replace(project, env=tuple(env.items()), absolute_path_only=True)
    return Worktree(project, worktree.folder.name)
