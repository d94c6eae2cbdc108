"""Whether the base and the folder in which a routine works are there."""

import posixpath
from collections.abc import Hashable, Iterator
from functools import cache, partial

from routines_runner.errors import RoutinesError, did_you_mean
from routines_runner.models.project import Project
from routines_runner.models.routine import Routine
from routines_runner.proposals.base import base_of
from routines_runner.repo import branches, remotes
from routines_runner.repo.git import git_of

Lack = tuple[str, str, bool]  # the key, the message, and whether every run is sure to fail


class Workplaces:
    """Looks for each base once, however many routines name it."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._bases: dict[Hashable, tuple[str | None, Lack | None]] = {}
        self._split_remote = cache(partial(remotes.split_remote, project))

    def gone(self, routine: Routine) -> Iterator[str]:
        """Say so if the `base` or the `cwd` that it names is gone, such that runs here fail."""
        has_its_folder = (self._project.root / routine.cwd).is_dir()
        if has_its_folder and not routine.base:  # the usual case, which needs no git
            return
        commit, lack = self.base(routine) if routine.worktree else (None, None)
        if lack:
            # A run fetches a remote's branch, so that may be there by then.
            if routine.base and not self._split_remote(routine.base)[0]:
                yield lack[1]
        elif not has_its_folder:
            yield from (message for _, message, is_sure in self.cwd(routine, commit) if is_sure)

    def base(self, routine: Routine) -> tuple[str | None, Lack | None]:
        """Return the base's commit, or else why there is none."""
        key = routine.base, routine.deliver, routine.follow
        if key not in self._bases:
            try:
                base = base_of(self._project, routine)
                commit = branches.resolve_base(self._project, base)
                self._bases[key] = commit, None if commit else self._missing_base(base)
            except RoutinesError as error:
                self._bases[key] = None, ("worktree", str(error), False)
        return self._bases[key]

    def cwd(self, routine: Routine, commit: str | None) -> Iterator[Lack]:
        """Look for its folder in the commit or, with none, in the checkout."""
        folder = self._project.root / routine.cwd
        cwd = routine.cwd
        if cwd == "." or (self.holds(commit, cwd) if commit else folder.is_dir()):
            return
        if folder.is_dir():
            if not routine.copy:
                yield "cwd", f"{cwd} is not in the base, so a worktree lacks it; commit it", False
            return
        triggers = routine.triggers
        may_appear = routine.is_gated or triggers.events or self._is_ignored(cwd)
        yield "cwd", f"there is no folder {cwd}; create it, or correct `cwd`", not may_appear

    def holds(self, commit: str | None, path: str) -> bool:
        """Say whether the commit has the path, or a submodule or link that it may be in."""
        if not commit:
            return False
        whole = posixpath.normpath(self._project.prefix + path).split("/")
        steps = ["/".join(whole[: n + 1]) for n in range(len(whole))]
        listed = git_of(self._project).ask("ls-tree", "-t", "-z", commit, "--", *steps)
        entries = (entry.partition("\t") for entry in (listed or "").split("\0"))
        return any(
            at == steps[-1] or (at in steps and " tree " not in about) for about, _, at in entries
        )

    def _missing_base(self, base: str) -> Lack:
        git = git_of(self._project)
        if self._split_remote(base)[0]:
            return "base", f"{base} has not been fetched; check that the remote has it", False
        known = git("for-each-ref", "--format=%(refname:short)", branches.HEADS).split()
        remote = f"{remotes.remote_of(self._project, base)}/{base}"
        if git.resolve(remote):
            fix = f"create it, or write `base: {remote}`"
            return "base", f"there is no local branch {base}; {fix}", False
        fix = did_you_mean(base, known) or (
            "; correct `base`" if known else "; make a first commit"
        )
        # A shallow clone, as in CI, lacks most branches.
        is_whole = bool(known) and git("rev-parse", "--is-shallow-repository") == "false"
        return "base", f"there is no branch {base}{fix}", is_whole

    def _is_ignored(self, path: str) -> bool:
        whole = f"{self._project.prefix}{path}/"
        return bool(
            self._project.git_dir and git_of(self._project).ask("check-ignore", "--", whole)
        )
