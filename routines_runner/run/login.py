"""Look after the engine's login while a run uses it, so that any number of runs can share it."""

import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from routines_runner.engines import ENGINES
from routines_runner.engines.reader import Failure, Reader, failed_login
from routines_runner.models.outcomes import Outcome, Reason
from routines_runner.models.plan import RunPlan
from routines_runner.run.enclosure import Enclosure
from routines_runner.run.login_turn import Turn
from routines_runner.run.process import Watch
from routines_runner.sandbox.engine_needs import NEEDS, real_path
from routines_runner.sandbox.tokens import LoginFile, Tokens, is_a_servers
from routines_runner.system import clock

_FRESH_SECONDS = 10  # an engine asks to renew well within that of reading its tokens
_LONGEST_WAIT = 120
_TEND_SECONDS = 0.05
_STORING_SECONDS = 3
_RENEWAL_REFUSED = re.compile(r"could not be refreshed|refresh failed|Not logged in")
_OVERTAKEN = "Something else renewed the login at the same moment, which voided this run's."


class Login:
    """The login for one start of an engine. `env` is what that would get outside a sandbox.

    Of two CLIs that renew a token at once, one is refused. So while a token is due, runs start in
    turns, and the first renews it for all. A sandboxed one also needs the turn to renew it later.
    """

    def __init__(self, plan: RunPlan, env: Mapping[str, str], enclosure: Enclosure) -> None:
        routine = self._routine = plan.routine
        self._root = plan.project.root
        self._needs = NEEDS[routine.engine]
        self._env = env
        self._enclosure = enclosure
        lock = self._needs.renewal_lock
        self._turn = Turn(routine.engine, real_path(lock, env) if lock else None)
        self._is_renewing = False
        self._tend_at = 0.0
        self._began_with: set[tuple[str, str]] = set()
        self._latest = self._pairs()
        self._changed_at = -math.inf

    @contextmanager
    def in_use(self, check: Callable[[], None]) -> Iterator[None]:
        """Wait until the engine may start. Meanwhile `check` is called, and may raise."""
        try:
            clock.wait_for(lambda: self._may_start(check), _LONGEST_WAIT)
            self._began_with = self._pairs()
            self._enclosure.share_login()
            yield
        finally:
            self._enclosure.share_login()
            self._end_turn()

    def tending(self, watch: Watch, reader: Reader) -> Watch:
        """Return the watch, which now also allows each renewal and passes it on."""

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
        if advice := self._enclosure.login_out_of_reach(failure.login_error):
            return Failure(Reason.SETUP, f"{advice} It said: {failure.login_error}.")
        if fix := self._other_fix():
            return failed_login(failure.login_error, fix)
        return failure

    def _other_fix(self) -> str | None:
        """Say how to mend a login that logging in again would not replace."""
        engine = ENGINES[self._routine.engine]
        file = engine.project_file_with_a_login(self._routine, self._root)
        if file is None:
            return engine.how_to_replace_token(self._env)
        fix = f"correct the login in {file}"
        if self._routine.sandbox:
            return f"{fix}, or add the files that it needs to `sandbox.read`"
        return fix

    def _was_renewed(self) -> bool:
        """Whether the owner has new tokens. Whoever got them may take a moment to store them."""
        if not self._began_with:
            return False
        return bool(clock.wait_for(lambda: self._pairs() - self._began_with, _STORING_SECONDS))

    def _may_start(self, check: Callable[[], None]) -> bool:
        check()
        return not self._is_due() or self._turn.take()

    def _tend(self, has_answered: bool) -> None:
        self._catch_up()
        if self._enclosure.asks_to_renew():
            self._answer_request()
        elif self._turn.is_held:
            is_done = not self._is_renewing and (has_answered or not self._is_due())
            if is_done or self._turn.has_run_out:
                self._end_turn()

    def _catch_up(self) -> None:
        """Pass on any renewal, and note when the owner's tokens last changed."""
        self._enclosure.share_login()
        pairs = self._pairs()
        if pairs != self._latest:
            self._enclosure.share_login()  # they may have come in that very moment
            self._latest = pairs
            self._changed_at = time.monotonic()
            self._is_renewing = False

    def _answer_request(self) -> None:
        """Let the engine renew once it is its turn, unless another has done so meanwhile.

        It has then read a refresh token that is spent. Turned away, it reads its file again.
        """
        if not self._latest:  # it has a key, or a token that is never renewed
            self._enclosure.answer_renewal(may_renew=True)
            return
        if not (self._turn.take() and self._turn.take_engines_lock()):
            return
        self._catch_up()
        is_fresh = time.monotonic() - self._changed_at < _FRESH_SECONDS and not self._is_due()
        self._is_renewing = not is_fresh
        self._enclosure.answer_renewal(may_renew=self._is_renewing)

    def _end_turn(self) -> None:
        self._is_renewing = False
        self._turn.end()

    def _is_due(self) -> bool:
        if not self._needs.tokens_work_once:
            return False
        return any(tokens.is_due for tokens in self._stored())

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
        of_the_service = (tokens for place, tokens in found.items() if not is_a_servers(place))
        return [tokens for tokens in of_the_service if not tokens.is_emptied]
