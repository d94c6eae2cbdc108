"""git's settings inside the sandbox, and for the runner's git on files that were written there."""

import os
import re
import shlex

from msgspec.structs import replace

from routines_runner.models.project import Project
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
# These execute nothing from the worktree, and must run in it.
_KNOWN_FILTER = re.compile(r"""["']?(/\S*/)?git-(lfs|crypt)["']? [\w% -]+""")


def for_inside(project: Project) -> dict[str, str]:
    """The person's git settings that a commit needs."""
    listed = git_of(project).names("config", "--list") if project.git_dir else []
    pairs = (entry.partition("\n") for entry in listed)
    found = {
        "user.name": RUNNER_IDENTITY["GIT_AUTHOR_NAME"],
        "user.email": RUNNER_IDENTITY["GIT_AUTHOR_EMAIL"],
    }
    for key, has_value, value in pairs:
        if matches_any(key, _SHARED_SETTINGS.split()):
            text = value if has_value else "true"
            found[key] = str(expanded(text)) if key in PATH_SETTINGS else text
    return found


def config_text(values: dict[str, str]) -> str:
    def quoted(text: str) -> str:
        return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n"))

    lines = []
    for key, value in values.items():
        section, *subsection, name = key.split(".")
        heading = " ".join([section, *([quoted(".".join(subsection))] if subsection else [])])
        lines.append(f"[{heading}]\n\t{name} = {quoted(value)}\n")
    return "".join(lines)


def for_outside(worktree: Worktree) -> Worktree:
    """The same worktree, with a git that executes none of its files.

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
    moved = {k: v for k, v in filters.items() if v and not _KNOWN_FILTER.fullmatch(v)}
    first, env = int(os.environ.get("GIT_CONFIG_COUNT") or 0), dict(project.env)
    for number, (key, command) in enumerate(moved.items(), first):
        prefix = enter if key.endswith("process") else enter.replace("%", "%%")  # as in `%f`
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": prefix + command}
    env["GIT_CONFIG_COUNT"] = str(first + len(moved))
    project = replace(project, env=tuple(env.items()), absolute_path_only=True)
    return Worktree(project, worktree.folder.name)
