"""The values that must be in none of a run's commits: the stored secrets, and its logins."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from routines_runner.errors import RoutinesError
from routines_runner.models.routine import Routine
from routines_runner.run.variables import access_variables
from routines_runner.sandbox.engine_needs import NEEDS, real_path
from routines_runner.system.environment import CREDENTIALS, matches_any
from routines_runner.system.secrets import read_secrets

_IN_A_LOGIN_FILE = re.compile(r'"\w*(?:token|key|access|refresh)"\s*:\s*"([^"\\]+)"', re.IGNORECASE)
# Such as `admin`, `postgres` and the frame of a key, which any file may have by chance.
_ORDINARY = re.compile(r".{0,7}|[A-Za-z]{0,15}|-----.*")
_BEYOND_CHANCE = 20  # characters


def credentials_of(routine: Routine, env: Mapping[str, str]) -> dict[str, str]:
    """Map each line of each credential to the words that name it. Ordinary words are left out."""
    lines = {}
    for name, value in _named(routine, env):
        for line in map(str.strip, re.split(r"\n|\\n", value)):
            if not _ORDINARY.fullmatch(line):
                lines[line] = name
    return lines


def _named(routine: Routine, env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    if login := NEEDS[routine.engine].login:
        with suppress(OSError):
            text = real_path(login, env).read_text(encoding="utf-8", errors="replace")
            for value in _IN_A_LOGIN_FILE.findall(text):
                yield f"the login of {routine.engine}", value
    logins = access_variables(env)
    for name, value in env.items():
        if matches_any(name, CREDENTIALS) and matches_any(name, logins):
            yield f"the login in {name}", value
    with suppress(RoutinesError):  # the run was then refused
        for name, value in read_secrets().items():
            # A run can read one that it was not given, but may write a region or a host by chance.
            is_a_credential = matches_any(name, CREDENTIALS) or len(value) >= _BEYOND_CHANCE
            if name in routine.secrets or is_a_credential:
                yield f"the secret {name}", value
    for name in routine.secrets:
        if name in env:
            yield f"the secret {name}", env[name]
