"""Ask git about many proposals at once: what each changes, and how it would merge."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.records import Proposal
from routines_runner.proposals import remote_copy
from routines_runner.proposals.base import Base
from routines_runner.proposals.open_proposal import OpenProposal
from routines_runner.proposals.positions import Position, plain_positions, position_of
from routines_runner.proposals.second_look import Finding, is_an_edited_test, second_look
from routines_runner.repo import comparing, merging
from routines_runner.repo.commits import Commit, read_commits
from routines_runner.repo.comparing import FileChange
from routines_runner.repo.git import Git, git_of
from routines_runner.store.context import Context


class Branch(Struct, frozen=True):
    """What git says of one proposal. `Evidence` explains the fields."""

    tip: str | None = None
    commits: tuple[Commit, ...] = ()
    files: tuple[FileChange, ...] = ()
    second_look: tuple[Finding, ...] = ()
    merged_tree: str | None = None  # what accepting it would give
    conflicts: tuple[str, ...] = ()
    stale_copy: str | None = None
    trouble: str | None = None


class Survey:
    """The branches of some proposals. One that git cannot read has only its `trouble`."""

    def __init__(self, ctx: Context, proposals: Sequence[Proposal], *, as_pushed: bool) -> None:
        self.branches: dict[str, Branch] = {}
        self._ctx = ctx
        self._as_pushed = as_pushed
        self._positions: dict[str, Position] = {}
        try:
            self._locate(proposals)
            if self._positions:
                self._compare()
                self._merge()
            self._check_copies([proposal for proposal in proposals if proposal.pushed])
        except RoutinesError as error:
            self._positions = {}
            self.branches = {proposal.id: Branch(trouble=str(error)) for proposal in proposals}

    def commits_off_the_base(self, tips: Collection[str]) -> dict[str, Commit]:
        """Return, by id, what some commits have and the bases lack. Git may have pruned some."""
        bases = {each.base.tip for each in self._positions.values() if each.base.tip}
        if not (tips and bases):
            return {}
        git = git_of(self._ctx.project)
        found = read_commits(git, "--ignore-missing", *tips, "--not", *bases)
        return {commit.id: commit for commit in found}

    def _locate(self, proposals: Sequence[Proposal]) -> None:
        self._positions = plain_positions(self._ctx, proposals)
        for proposal in proposals:
            try:
                if proposal.id not in self._positions:
                    self._positions[proposal.id] = position_of(self._ctx, proposal)
            except RoutinesError as error:
                self.branches[proposal.id] = Branch(trouble=str(error))

    def _compare(self) -> None:
        git = git_of(self._ctx.project)
        spans = [(position.fork, position.tip) for position in self._positions.values()]
        changes = comparing.files_of(git, spans)
        tests = {file for files in changes for file in files if is_an_edited_test(file)}
        hunks = comparing.hunks_of(git, spans, tests)
        for (id, position), files in zip(self._positions.items(), changes, strict=True):
            findings = second_look(files, hunks)
            self.branches[id] = Branch(position.tip, position.commits, tuple(files), findings)

    def _merge(self) -> None:
        target_of = cache(self._target)
        # Each takes a process, since `merge-tree --stdin` needs git 2.39.
        with merging.leaving_no_objects(self._ctx.project) as git, ThreadPoolExecutor() as pool:
            merges = {
                id: pool.submit(_with_merge, git, self.branches[id], at, target_of(at.base))
                for id, at in self._positions.items()
            }
        self.branches |= {id: merge.result() for id, merge in merges.items()}

    def _target(self, base: Base) -> str:
        """Return the base's tip, or its local twin's if that has more. `accept` merges there."""
        assert base.tip
        if self._as_pushed or base.local_tip is None:
            return base.tip
        is_behind = git_of(self._ctx.project).is_ancestor(base.local_tip, base.tip)
        return base.tip if is_behind else base.local_tip

    def _check_copies(self, pushed: Sequence[Proposal]) -> None:
        """Look into each copy on a remote that is not known to be the same as its branch."""
        refs = {
            each.id: f"refs/remotes/{position.base.remote}/{each.remote_branch}"
            for each in pushed
            if (position := self._positions.get(each.id))
        }
        copies = git_of(self._ctx.project).resolve_all(*refs.values()) if refs else {}
        for proposal in pushed:
            branch = self.branches[proposal.id]
            if proposal.id in refs and copies.get(refs[proposal.id]) in (None, branch.tip):
                continue
            with suppress(RoutinesError):  # its base is gone, which its trouble says
                stale = remote_copy.describe_stale(OpenProposal(self._ctx, proposal))
                self.branches[proposal.id] = replace(branch, stale_copy=stale)


def _with_merge(git: Git, branch: Branch, position: Position, into: str) -> Branch:
    if into == position.fork and position.commits:
        return replace(branch, merged_tree=position.commits[-1].tree)
    try:
        return replace(branch, merged_tree=merging.merged_tree(git, into, position.tip))
    except merging.ConflictError as error:
        return replace(branch, conflicts=tuple(error.files))
    except RoutinesError as error:
        return replace(branch, trouble=str(error))
