"""Find out, before a run does, whether TLS works in a routine's sandbox."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path

from routines_runner.definition import system_trust
from routines_runner.models.routine import Routine
from routines_runner.sandbox import engine_needs, environment, network, reach, runtime
from routines_runner.sandbox.launch import Command, Launcher
from routines_runner.sandbox.policy import Policy
from routines_runner.system.environment import matches_any
from routines_runner.system.paths import expanded
from routines_runner.system.programs import run_program

# With no settings file, it asks for headers alone, and sends no login.
_ASK = ("-q", "--silent", "--head", "--output", "/dev/null", "--max-time", "3")
_SECONDS = 30
_CERTIFICATE_ERRORS = (60, 77)  # curl's exit codes: not trusted, and no authorities to read
_AUTHORITIES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE")
_FOR_CURL = ("*_PROXY", "*_proxy", *_AUTHORITIES)
_HTTPS_HOST = re.compile(r"[^*:]+(:443)?")


def trouble(routine: Routine, env: Mapping[str, str]) -> str | None:
    """Say what to do if TLS works for the routine outside its sandbox, and would fail inside.

    `env` is what a run gets from the person. Being offline is no trouble, and a sandbox that does
    not start is for `diagnosis` to report.
    """
    if lack := lack_of_system_trust(routine):
        return lack
    with suppress(runtime.SandboxError, OSError, subprocess.TimeoutExpired):
        return _try(routine, env)
    return None


def what_matters(routine: Routine) -> Hashable:
    """Return a value that is equal for routines which have the same `trouble`."""
    scripts = (routine.setup, routine.command, routine.verify)
    return routine.engine, routine.sandbox, routine.network, tuple(routine.env.items()), scripts


def lack_of_system_trust(routine: Routine) -> str | None:
    """Say what to add if the routine's commands need a service that the sandbox withholds."""
    assert routine.sandbox
    is_withheld = runtime.mechanism().withholds_system_trust and not routine.sandbox.system_trust
    users = system_trust.users_in([routine.setup, routine.command, routine.verify])
    if not (is_withheld and users and routine.network):
        return None
    return add_system_trust(" and ".join(users))


def add_system_trust(programs: str) -> str:
    fix = "add `system_trust: true` under `sandbox`"
    return f"{programs} cannot verify a certificate in a Mac's sandbox; {fix}"


def _try(routine: Routine, persons: Mapping[str, str]) -> str | None:
    installed = runtime.find(persons.get("PATH", ""))
    curl = shutil.which("curl", path=installed.search_path)
    if curl is None:
        return None
    env = {**persons, **routine.env}
    outside = {name: value for name, value in persons.items() if matches_any(name, _FOR_CURL)}
    # The routine's other variables could make the program do anything, here outside.
    outside |= {name: value for name, value in routine.env.items() if name in _AUTHORITIES}
    for address in _addresses(routine, env):
        argv = [curl, *_ASK, f"https://{address}/"]
        if run_program(argv, _SECONDS, outside).returncode != 0:  # offline, most likely
            return None
        if _exit_code_inside(installed, routine, env, argv, address) in _CERTIFICATE_ERRORS:
            host = network.host_of(address)
            return f"the certificate of {host} is not trusted inside the sandbox; {_fix(routine)}"
    return None


def _fix(routine: Routine) -> str:
    for name in _AUTHORITIES:
        if name in routine.env:  # which opens nothing
            return f"add {routine.env[name]} to `sandbox.read`"
    variables = "SSL_CERT_FILE and NODE_EXTRA_CA_CERTS"
    return f"name a file with its authority in {variables}, under [env] in config.toml"


def _addresses(routine: Routine, env: Mapping[str, str]) -> list[str]:
    """Return the engine's endpoint and the first host in `network`, if they have HTTPS's port."""
    makers = engine_needs.NEEDS[routine.engine].hosts
    chosen = [host for host in engine_needs.hosts_of(routine.engine, env) if host not in makers]
    of_engine = list(filter(_HTTPS_HOST.fullmatch, chosen or makers))
    of_routine = list(filter(_HTTPS_HOST.fullmatch, routine.network))
    return [*of_engine[:1], *of_routine[:1]]


def _exit_code_inside(
    installed: runtime.Runtime,
    routine: Routine,
    env: Mapping[str, str],
    argv: list[str],
    address: str,
) -> int:
    """Run a program with the files and variables that a run gets, and that one host."""
    options = routine.sandbox
    assert options
    hidden = reach.hidden(options, env)
    named = environment.named_paths(routine, env)
    implied = reach.implied(named, installed.search_path, [Path(argv[0])], hidden)
    listed = reach.real(map(expanded, [*options.read, *options.write]))
    with tempfile.TemporaryDirectory(prefix="routines-", dir="/tmp") as temporary:
        folder = Path(temporary).resolve()
        home = folder / "home"
        home.mkdir()
        policy = Policy(
            hidden=hidden,
            readable=[*implied, *listed],
            writable=[home],
            hosts=[address],
            system_trust=bool(options.system_trust),
        )
        inside = environment.variables(routine, env, home, home, home)
        persons = environment.persons_own(routine, env)
        wrapped = Launcher(installed, folder, persons).wrap(Command(argv, inside, home), policy)
        return run_program(wrapped.argv, _SECONDS, wrapped.env, wrapped.cwd).returncode
