"""Try what a routine will ask of GitHub, with the login that its automatic runs will have."""

from collections.abc import Iterator
from functools import cached_property

from routines_runner.daemon import environment
from routines_runner.definition import gh_needs
from routines_runner.errors import RoutinesError, SilenceError
from routines_runner.models.routine import Routine
from routines_runner.repo import gh_errors
from routines_runner.repo.forge import Forge, MissingGhError
from routines_runner.sandbox.network import host_of
from routines_runner.store.context import Context
from routines_runner.system import keychain
from routines_runner.system.environment import GH_TOKENS, matches_any
from routines_runner.system.secrets import keychain_names, read_secrets

_SECONDS = 10
_LOGINS = ("GH_*", "GITHUB_*")
_BY_THE_RUNNER = ("deliver", "follow_up")  # which gives its own `gh` none of the routine's secrets


class GhAccess:
    """Asks each thing once for each login, and nothing more once GitHub is out of reach."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._answers: dict[object, str | None] = {}
        self.is_out_of_reach = False

    def lacks(self, routine: Routine, search_path: str | None) -> Iterator[tuple[str, str]]:
        """Yield each key whose `gh` GitHub turns away, with what to do about it."""
        by_key = gh_needs.by_key(routine)
        if routine.sandbox and not routine.runs_on:
            inside = gh_needs.of_its_run(routine)
            if withheld := _withheld_by_the_sandbox(routine):
                yield from ((key, f"`{key}` needs GitHub, but {withheld}") for key in inside)
            else:
                by_key |= inside
        said = set()
        for key, needs in by_key.items():
            if key in _BY_THE_RUNNER and not self._ctx.settings.outbound:
                continue
            try:
                env = self._environment(routine, key, search_path)
            except RoutinesError:  # its secrets cannot be read, which is reported elsewhere
                continue
            troubles = (self._trouble(need.probe, env, key) for need in needs)
            trouble = next(filter(None, troubles), None)
            if trouble and trouble not in said:
                said.add(trouble)
                yield key, f"`{key}` needs GitHub, but {trouble}"

    def _environment(self, routine: Routine, key: str, search_path: str | None) -> dict[str, str]:
        env = self._of_daemon | ({"PATH": search_path} if search_path else {})
        env |= self._ctx.settings.env | routine.env
        logins = [name for name in routine.secrets if matches_any(name, _LOGINS)]
        if logins and key not in _BY_THE_RUNNER:
            secrets = read_secrets() | keychain.read(set(logins) & set(keychain_names()))
            env |= {name: secrets[name] for name in logins if name in secrets}
        return env

    @cached_property
    def _of_daemon(self) -> dict[str, str]:
        return environment.of_daemon()

    def _trouble(self, probe: tuple[str, ...], env: dict[str, str], key: str) -> str | None:
        question = probe, frozenset(env.items())
        if question not in self._answers and not self.is_out_of_reach:
            try:
                self._answers[question] = self._ask(probe, env)
            except MissingGhError as error:  # a script's missing program is reported elsewhere
                return str(error) if key in _BY_THE_RUNNER else None
            except (*gh_errors.PASSING, SilenceError):
                self.is_out_of_reach = True
        return self._answers.get(question)

    def _ask(self, probe: tuple[str, ...], env: dict[str, str]) -> str | None:
        try:
            Forge(self._ctx.project, env, _SECONDS).gh(*probe)
        except gh_errors.AccessError as error:
            has_no_limits = "rate_limit" in probe and isinstance(error, gh_errors.NotFoundError)
            if has_no_limits:  # as a company's own server may
                return None
            return f"{error}; {gh_errors.fix_for(type(error))}"
        except (*gh_errors.PASSING, SilenceError):
            raise
        except RoutinesError as error:
            return str(error)
        return None


def _withheld_by_the_sandbox(routine: Routine) -> str | None:
    """Say what the file must add for `gh` to have a login and its host there."""
    assert routine.sandbox
    has_token = any(name in GH_TOKENS for name in (*routine.secrets, *routine.env))
    reads_login = any(".config/gh" in path for path in routine.sandbox.read)
    if not (has_token or reads_login):
        return "the sandbox hides the login of `gh`; list GH_TOKEN under `secrets`"
    reaches_github = matches_any(gh_needs.API_HOST, map(host_of, routine.network))
    if not (reaches_github or "GH_HOST" in routine.env):
        return f"the sandbox refuses its host; add {gh_needs.API_HOST} to `network`"
    return None
