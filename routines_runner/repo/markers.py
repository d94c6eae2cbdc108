"""Find what is left of the conflicts that the runner's merge has handed to a run."""

import re

from routines_runner.repo import diffs
from routines_runner.repo.git import Git

# That merge names each side by its commit, which tells a marker from a line that looks like one.
_MARKER = "^(<{7,}|>{7,}|[|]{7,}) [0-9a-f]{40}"
_OPENING = re.compile(r"^<{7} [0-9a-f]{40}", re.MULTILINE)
_SEPARATOR = re.compile(r"^={7}\r?$", re.MULTILINE)
# Where the other side has a folder, git puts a file aside under such a name.
_PUT_ASIDE = re.compile(r"~[0-9a-f]{40,64}$")


def marked_files(git: Git, since: str, commit: str) -> dict[str, str]:
    """Return the files that have gained a marker, each with its blob."""
    search = ("-r", "--name-only", "--find-renames", "--text", "--no-textconv", f"-G{_MARKER}")
    found = git.without_index().names("diff-tree", *search, "--diff-filter=d", since, commit)
    if not found:
        return {}
    changes = diffs.changes(git, since, commit)
    return {path: changes[path][1].id for path in found}


def has_a_stray_separator(git: Git, given: str, commit: str, path: str) -> bool:
    """Whether a file has more lines of `=======` than it was given outside its conflicts."""
    before = git.ask("cat-file", "blob", f"{given}:{path}") or ""
    after = git.ask("cat-file", "blob", f"{commit}:{path}") or ""
    its_own = len(_SEPARATOR.findall(before)) - len(_OPENING.findall(before))
    return len(_SEPARATOR.findall(after)) > its_own


def real_name(path: str) -> str:
    """Return the name that a file had before git put it aside."""
    return _PUT_ASIDE.sub("", path)
