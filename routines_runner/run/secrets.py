"""Which secrets a run gets. Only a run that needs one from the keychain asks the keychain."""

from collections.abc import Collection

from routines_runner.engines import ENGINES
from routines_runner.models.outcomes import Reason, failed
from routines_runner.models.plan import Stop
from routines_runner.models.routine import Routine
from routines_runner.system import keychain
from routines_runner.system.environment import matches_any
from routines_runner.system.secrets import keychain_names, read_secrets


def from_keychain(engine: str | None, own: Collection[str] = ()) -> list[str]:
    """Return the names in the keychain that are among `own`, or are logins of the engine."""
    logins = ENGINES[engine].login_variables if engine else ()
    return [name for name in keychain_names() if name in own or matches_any(name, logins)]


def secrets_for(routine: Routine, *, with_login: bool = True) -> dict[str, str]:
    """Return all of `secrets.env`, and what it needs of the keychain.

    Raises `Stop` if that is locked.
    """
    wanted = from_keychain(routine.engine if with_login else None, routine.secrets)
    try:
        return read_secrets() | keychain.read(wanted)
    except keychain.KeychainError as error:
        summary = f"{', '.join(wanted)} cannot be read, as {error}."
        raise Stop(failed(Reason.KEYCHAIN, summary)) from None
