"""Look after the engine's login while a run uses it, so that any number of runs can share it."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from io import FileIO

from routines_runner.engines.reader import Failure, Reader
from routines_runner.models.outcomes import Outcome, Reason
from routines_runner.models.routine import Routine
from routines_runner.run.enclosure import Enclosure
from routines_runner.run.process import Watch
from routines_runner.sandbox.engine_needs import NEEDS, real_path
from routines_runner.sandbox.tokens import LoginFile, Tokens
from routines_runner.system import clock, paths
from routines_runner.system.locks import try_lock

_DUE_SECONDS = 360  # the CLIs renew a token in its last five minutes, and take a while to start
_LONGEST_TURN = 30
_LONGEST_WAIT = 120
_TEND_SECONDS = 0.05
_STORING_SECONDS = 3
_RENEWAL_REFUSED = re.compile(r"could not be refreshed|refresh failed")
_OVERTAKEN = "Something else renewed the login at the same moment, which voided this run's."


class Login:
    """The login for one start of an engine. `env` is what that would get outside a sandbox.

    Of two CLIs that renew a token at once, one is refused. So while a token is due, runs start in
    turns, and the first renews it for all.
    """

    def __init__(self, routine: Routine, env: Mapping[str, str], enclosure: Enclosure) -> None:
        self._routine = routine
        self._needs = NEEDS[routine.engine]
        self._env = env
        self._enclosure = enclosure
        self._turn: FileIO | None = None
        self._turn_ends = 0.0
        self._tend_at = 0.0
        self._began_with: set[tuple[str, str]] = set()

    @contextmanager
    def in_use(self, check: Callable[[], None]) -> Iterator[None]:
        """Wait until the engine may start. Meanwhile `check` is called, and may raise."""
        try:
            clock.wait_for(lambda: self._may_start(check), _LONGEST_WAIT)
            self._turn_ends = time.monotonic() + _LONGEST_TURN
            self._began_with = self._pairs()
            self._enclosure.share_login()
            yield
        finally:
            self._enclosure.share_login()
            self._end_turn()

    def tending(self, watch: Watch, reader: Reader) -> Watch:
        """Return the watch, which now also passes on each renewal."""

        def tend(silence: float) -> Outcome | None:
            if time.monotonic() >= self._tend_at:
                self._tend(has_answered=bool(reader.usage.tokens))
                self._tend_at = time.monotonic() + _TEND_SECONDS
            return watch(silence)

        return tend

    def explain(self, failure: Failure | None) -> Failure | None:
        """Return the failure, or a narrower one if it only seems to be the owner's login's."""
        if failure is None or failure.login_error is None:
            return failure
        if _RENEWAL_REFUSED.search(failure.login_error) and self._was_renewed():
            return Failure(Reason.ERROR, _OVERTAKEN)
        if advice := self._enclosure.login_out_of_reach():
            return Failure(Reason.SETUP, f"{advice} It said: {failure.login_error}.")
        return failure

    def _was_renewed(self) -> bool:
        """Whether the owner has new tokens. Whoever got them may take a moment to store them."""
        return bool(clock.wait_for(lambda: self._pairs() - self._began_with, _STORING_SECONDS))

    def _may_start(self, check: Callable[[], None]) -> bool:
        check()
        if not self._is_due():
            return True
        self._turn = try_lock(paths.state_folder("logins") / f"{self._routine.engine}.lock")
        return self._turn is not None

    def _tend(self, has_answered: bool) -> None:
        self._enclosure.share_login()
        if self._turn is None:
            return
        if has_answered or time.monotonic() > self._turn_ends or not self._is_due():
            self._end_turn()

    def _end_turn(self) -> None:
        if self._turn:
            self._turn.close()
        self._turn = None

    def _is_due(self) -> bool:
        if not self._needs.tokens_work_once:
            return False
        soon = clock.now().timestamp() + _DUE_SECONDS
        return any(tokens.expiry and tokens.expiry < soon for tokens in self._stored())

    def _pairs(self) -> set[tuple[str, str]]:
        return {tokens.pair for tokens in self._stored()}

    def _stored(self) -> list[Tokens]:
        """Return the owner's tokens for the model's service, and not those for MCP servers."""
        content = b""
        if self._needs.login:
            with suppress(OSError):
                content = real_path(self._needs.login, self._env).read_bytes()
        found = LoginFile(content).tokens
        if self._needs.logs_in_by_provider and self._routine.model:
            provider = self._routine.model.partition("/")[0]
            found = {place: tokens for place, tokens in found.items() if provider in place}
        of_the_service = (tokens for place, tokens in found.items() if len(place) < 2)
        return [tokens for tokens in of_the_service if not tokens.is_emptied]
