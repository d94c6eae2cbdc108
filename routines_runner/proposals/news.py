"""Ask the remote and the forge what has become of proposals, before any lock is taken."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from routines_runner.errors import RoutinesError, SilenceError, UnreachableError
from routines_runner.models.records import Proposal, Review
from routines_runner.repo import remotes
from routines_runner.repo.forge import PullState
from routines_runner.repo.git import NETWORK_SECONDS, GitError, git_dir
from routines_runner.store.context import Context
from routines_runner.system.files import write_atomically

_VERDICTS = {PullState.MERGED: Review.ACCEPTED, PullState.CLOSED: Review.REJECTED}
_PULLS_AT_ONCE = 8


class News:
    """What one command has heard. It asks nothing twice, and nothing more of what was silent."""

    def __init__(self, ctx: Context, seconds: int = NETWORK_SECONDS) -> None:
        self.trouble: str | None = None  # why something could not be heard
        self._project = ctx.project
        self._now = ctx.now
        self._seconds = seconds
        self._forge = ctx.forge().waiting(seconds)
        self._reached: set[str] = set()
        self._unreachable: dict[str, GitError] = {}
        self._is_forge_away = False
        self._pulls: dict[str, PullState | None] = {}

    def ask_about(self, proposals: Sequence[Proposal]) -> None:
        """Hear the verdicts on their pull requests, and fetch each base that may have one."""
        self._ask_the_forge([each.pull_request for each in proposals if each.pull_request])
        for proposal in filter(self._may_be_merged, proposals):
            if self._is_offline:
                return
            with suppress(GitError):  # it stays pending until the remote can be asked
                self.reach(proposal.base)

    def verdict_on(self, proposal: Proposal) -> Review | None:
        state = self._pulls.get(proposal.pull_request or "")
        return _VERDICTS.get(state) if state else None

    def reach(self, base: str) -> None:
        """Make sure that the base's remote answers, and fetch the base if it is there. Raises."""
        if base in self._reached:
            return
        remote = remotes.remote_for(self._project, base)
        if remote in self._unreachable:
            raise self._unreachable[remote]
        try:
            remotes.catch_up(self._project, remote, base, self._seconds)
        except GitError as error:
            self._unreachable[remote] = error
            self.trouble = str(error)
            raise
        self._reached.add(base)
        self._note_answer()

    def last_heard(self) -> datetime | None:
        """Return when the remote last answered any process."""
        with suppress(OSError, ValueError):
            return datetime.fromisoformat(self._heard_file.read_text())
        return None

    @property
    def _is_offline(self) -> bool:
        return self._is_forge_away or bool(self._unreachable)

    def _may_be_merged(self, proposal: Proposal) -> bool:
        """Whether the remote's copy of its base may have gained its commits."""
        if proposal.pull_request and self.verdict_on(proposal) is not Review.ACCEPTED:
            return False
        if proposal.base in self._reached or not proposal.pushed:
            return False
        return remotes.local_name(self._project, proposal.base) != proposal.base

    def _ask_the_forge(self, urls: list[str]) -> None:
        unknown = [url for url in urls if url not in self._pulls]
        if not unknown:
            return
        self._ask_about_pull(unknown[0])  # alone, in case nobody is there
        with ThreadPoolExecutor(_PULLS_AT_ONCE) as pool:
            list(pool.map(self._ask_about_pull, unknown[1:]))
        if not self.trouble:
            self._note_answer()

    def _ask_about_pull(self, url: str) -> None:
        self._pulls[url] = None
        if self._is_offline:
            return
        try:
            self._pulls[url] = self._forge.state(url)
        except RoutinesError as error:
            self.trouble = str(error)
            if isinstance(error, UnreachableError | SilenceError):
                self._is_forge_away = True

    @property
    def _heard_file(self) -> Path:
        """The file that says when the remote last answered.

        That is kept out of the state file, where each change wakes the daemon.
        """
        return git_dir(self._project) / "routines" / "heard"

    def _note_answer(self) -> None:
        with suppress(OSError):
            self._heard_file.parent.mkdir(exist_ok=True)
            write_atomically(self._heard_file, self._now.isoformat().encode())
