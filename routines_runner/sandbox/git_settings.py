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
    """Return those of the person's git settings that a commit needs."""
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
    moved = []
    for key, command in _filters(worktree).items():
        if not command or is_known_filter(command):  # a known one must run in the worktree
            continue
        if key.endswith("process"):
            moved.append((key, enter + command))
        else:  # git expands `%f` in these
            moved.append((key, enter.replace("%", "%%") + command))
    env = dict(project.env) | as_variables(moved)
    project = replace(project, env=tuple(env.items()), absolute_path_only=True)
    return Worktree(project, worktree.folder.name)


def _filters(worktree: Worktree) -> dict[str, str]:
    """Return the filters' commands by key. The repository's win over its submodules'."""
    git = git_of(worktree.project)
    of_submodules = [[f"--file={file}"] for file in worktree.admin.glob("modules/**/config")]
    filters = {}
    for source in (*of_submodules, []):
        listed = git.ask("config", "-z", *source, "--get-regexp", _FILTER) or ""
        for entry in listed.split("\0"):
            key, _, command = entry.partition("\n")
            filters[key] = command
    return filters
