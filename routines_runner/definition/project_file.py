"""The text of `_project.md`: an ordinary base that says how to install and test the project."""

import json
from collections.abc import Iterable, Iterator, Sequence

from routines_runner.definition import system_trust
from routines_runner.definition.ecosystems import Found
from routines_runner.engines import ENGINES
from routines_runner.models.project import PROJECT_BASE
from routines_runner.system import platform

FILE = f"{PROJECT_BASE}.md"
_WIDTH = 100

_OPENING = """\
# How this project is installed and tested, for each routine that has `extends: _project`.
# Edit it as you like, and try it at no cost with `routines check --verify`.

# A run works in a fresh copy without your ignored files, and its changes wait on a branch.
worktree: true"""
_NO_SETUP = """\
# TO DO: give the command that installs the dependencies, if there are any.
# setup: make deps"""
_NO_VERIFY = """\
# TO DO: give the command that runs the tests. Until then, nothing checks a proposal.
# verify: make test"""
_IN_THE_SANDBOX = """\
# The agent may run any command, in a sandbox that hides your files and your logins.
permissions: full"""
_WITH_SYSTEM_TRUST = """\
sandbox:
  # On a Mac, {programs} must have the system verify certificates. That service is outside the
  # sandbox, and a program could have it fetch an address that is not listed below.
  system_trust: true"""
_NO_HOSTS = """\
# TO DO: list the hosts that packages come from. The sandbox refuses all others.
# network: [packages.example.com]"""
_WITHOUT_THE_SANDBOX = """\
# There was no working sandbox, so the agent may only edit files and run the checks, as you.
# `routines init` says what the sandbox lacks, and replaces this part once it works.
permissions: edit"""


def text_for(found: Sequence[Found], engine: str, *, sandboxed: bool) -> str:
    """Return the file for a project with these package managers. What is unknown is marked."""
    powers = _with_sandbox(found) if sandboxed else _without_sandbox(found, engine)
    parts = [_OPENING, _setup(found), _verify(found), *_variables(found), powers]
    return "---\n" + "\n\n".join(parts) + "\n---\n"


def renewed(text: str, found: Sequence[Found], engine: str, *, sandbox_works: bool) -> str:
    """Return the text with the package manager, or the sandbox, that has come since it was written.

    What a person has edited stays. So does a sandbox that does not work, as a teammate's may.
    """
    for sandboxed in (False, True):
        if text == text_for([], engine, sandboxed=sandboxed):
            return text_for(found, engine, sandboxed=sandboxed or sandbox_works)
    if not sandbox_works:
        return text
    return text.replace(f"{_without_sandbox(found, engine)}\n---", f"{_with_sandbox(found)}\n---")


def _with_sandbox(found: Sequence[Found]) -> str:
    return f"{_IN_THE_SANDBOX}\n{_sandbox(found)}\n\n{_network(found)}"


def _sandbox(found: Sequence[Found]) -> str:
    commands = [command for each in found for command in (*each.recipe.install, each.recipe.test)]
    users = system_trust.users_in(commands)
    if users and platform.current().sandbox is platform.Sandbox.SEATBELT:
        return _WITH_SYSTEM_TRUST.format(programs=" and ".join(users))
    return "sandbox: true"


def _without_sandbox(found: Sequence[Found], engine: str) -> str:
    return "\n\n".join([_WITHOUT_THE_SANDBOX, *_rules(found, engine)])


def _setup(found: Sequence[Found]) -> str:
    commands = []
    for each in found:
        commands += [*each.recipe.prepare, *each.recipe.install, *each.recipe.warm_up]
    if not commands:
        return _NO_SETUP
    comment = "# It runs before the agent."
    if any(each.recipe.warm_up for each in found):
        comment += " What it compiles is kept for the next run."
    return f"{comment}\n{_script('setup', commands)}"


def _verify(found: Sequence[Found]) -> str:
    commands = []
    for each in found:
        if each.recipe.test:
            commands += [*each.recipe.install, each.recipe.test]
    if not commands:
        return _NO_VERIFY
    lines = ["# Only work that passes this is proposed. It installs again, for a new dependency."]
    for each in found:
        if not each.recipe.test:
            lines.append(f"# TO DO: no tests were found for {each.name}; add their command.")
    return "\n".join([*lines, _script("verify", commands)])


def _variables(found: Sequence[Found]) -> Iterator[str]:
    lines = []
    for each in found:
        lines += [f"  {name}: {json.dumps(value)}" for name, value in each.recipe.env.items()]
    if lines:
        yield "\n".join(["# The commands and the agent get these variables.", "env:", *lines])


def _network(found: Sequence[Found]) -> str:
    hosts = [host for each in found for host in each.hosts]
    if not hosts:
        return _NO_HOSTS
    return f"# The only hosts that it can reach, besides the model's.\n{_list('network', hosts)}"


def _rules(found: Sequence[Found], engine: str) -> Iterator[str]:
    """Yield the rules for the test runner. Other engines allow what `verify` has by themselves."""
    rules = [f"Bash({runner} *)" for each in found for runner in each.recipe.runners]
    if rules and engine in ENGINES and "allowed_tools" in ENGINES[engine].keys:
        yield f"# The commands that it may run.\n{_list('allowed_tools', rules)}"


def _script(key: str, commands: Sequence[str]) -> str:
    line = f"{key}: {' && '.join(commands)}"
    if len(line) <= _WIDTH:
        return line
    return f"{key}: |\n  " + " &&\n  ".join(commands)


def _list(key: str, values: Iterable[str]) -> str:
    lines = [f"{key}:"]
    for value in dict.fromkeys(values):
        is_plain_yaml = not value.startswith("[")
        lines.append(f"  - {value if is_plain_yaml else json.dumps(value)}")
    return "\n".join(lines)
