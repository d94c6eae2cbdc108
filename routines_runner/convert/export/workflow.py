"""The workflow that runs one routine on a fresh runner."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import yaml

from routines_runner.definition import gh_needs
from routines_runner.engines import ENGINES
from routines_runner.engines.prices import own_rate
from routines_runner.models.project import LOGS_FOLDER, REPORTS_FOLDER, Project
from routines_runner.models.routine import Deliver, Permissions, Routine
from routines_runner.repo.names import RUN_REFS, proposal_branch
from routines_runner.settings import Price

Node = dict[str, Any]

SOURCE_VARIABLE = "ROUTINES_INSTALL_FROM"
LONGEST_JOB = 360  # minutes, on GitHub's own runners
_MINUTES_TO_SET_UP = 10
_NODE = {"node-version": "22", "package-manager-cache": False}
_INSTALL = f"""\
if [ -z "$SOURCE" ]; then
  echo "::error::Set the repository variable {SOURCE_VARIABLE} to where pip finds the runner."
  exit 1
fi
python -m venv "$RUNNER_TEMP/runner"
"$RUNNER_TEMP/runner/bin/pip" install --quiet -- "$SOURCE"
mkdir -p "$RUNNER_TEMP/bin" "$RUNNER_TEMP/state" "$RUNNER_TEMP/kept"
ln -s "$RUNNER_TEMP/runner/bin/routines" "$RUNNER_TEMP/bin/"
echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
echo "ROUTINES_HOME=$RUNNER_TEMP/state" >> "$GITHUB_ENV"
"""
_ALLOW_NAMESPACES = """\
# A sandbox needs user namespaces, which Ubuntu restricts from 24.04 on.
key=kernel.apparmor_restrict_unprivileged_userns
if [ "$(sysctl -n "$key" 2>/dev/null)" = 1 ]; then sudo sysctl -w "$key=0"; fi
"""
_INSTALL_SANDBOX = """\
sudo apt-get update -qq && sudo apt-get install -qq -y bubblewrap socat
echo 'sandbox = true' >> "$ROUTINES_HOME/config.toml"
routines sandbox install
"""
_LOCAL_BRANCHES = """\
for branch in "$BASE" "$PROPOSAL"; do
  git branch --no-track -- "$branch" "refs/remotes/origin/$branch" 2>/dev/null || true
done
"""
_UNTIL = """\
if [ "$GITHUB_EVENT_NAME" = schedule ] && [ "$(date +%Y%m%d)" -gt {day:%Y%m%d} ]; then
  echo "::notice::This routine ended on {day}. Disable its workflow."
  exit 0
fi
"""
_KEEP_LOGS = f"""\
for folder in {LOGS_FOLDER} {REPORTS_FOLDER}; do
  if [ -d "$folder" ]; then cp -R "$folder" "$RUNNER_TEMP/kept/"; fi
done
"""
_KEEP_COMMITS = f"""\
if [ -n "$(git for-each-ref {RUN_REFS})" ]; then
  git bundle create "$RUNNER_TEMP/kept/changes.bundle" \\
    --glob='{RUN_REFS}/*' --branches='routines/*' --not "$GITHUB_SHA"
fi
"""
_KEEP_EDITS = """\
git add --all
git diff --cached --binary "$GITHUB_SHA" > "$RUNNER_TEMP/kept/changes.patch"
"""


class _Dumper(yaml.SafeDumper):
    """It writes scripts as blocks, for people to read."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def workflow_text(
    project: Project,
    routine: Routine,
    crons: list[str],
    install_from: str | None,
    prices: Mapping[str, Price],
) -> str:
    zone = routine.triggers.cadence.zone
    job = {
        "runs-on": "ubuntu-latest",
        "timeout-minutes": _minutes(routine),
        "env": {"TZ": zone},
        "steps": [
            *_preparations(project, routine, install_from),
            *_prices(routine, prices),
            *_run_and_keep(routine),
        ],
    }
    if project.prefix:
        job = {"defaults": {"run": {"working-directory": _literal(project.prefix)}}, **job}
    workflow = {
        "name": f"Routine {_literal(routine.name)}",
        "on": _events(crons, zone),
        "permissions": _permissions(routine),
        "concurrency": "${{ github.workflow }}",
        "jobs": {"run": job},
    }
    body = yaml.dump(workflow, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=200)
    return f"# Written by `routines export`. Each run reads the routine's committed file.\n{body}"


def _events(crons: list[str], zone: str) -> Node:
    """Return what starts the workflow: its schedule, and the button on the Actions page."""
    events: Node = {}
    if crons:
        in_zone = {} if zone == "UTC" else {"timezone": zone}
        events["schedule"] = [{"cron": cron, **in_zone} for cron in crons]
    events["workflow_dispatch"] = {}
    return events


def _preparations(project: Project, routine: Routine, install_from: str | None) -> Iterator[Node]:
    uses_remote = routine.deliver.pushes or (routine.base or "").startswith("origin/")
    checkout = {"fetch-depth": 0, "persist-credentials": uses_remote}
    yield {"uses": "actions/checkout@v5", "with": checkout}
    yield {"uses": "actions/setup-python@v6", "with": {"python-version": "3.12"}}
    source = _literal(install_from) if install_from else f"${{{{ vars.{SOURCE_VARIABLE} }}}}"
    yield {"name": "Install the runner", "env": {"SOURCE": source}, "run": _INSTALL}
    if routine.is_agent or routine.sandbox:
        yield {"uses": "actions/setup-node@v5", "with": _NODE}
    if routine.is_agent:
        choose = f'echo \'engine = "{routine.engine}"\' > "$ROUTINES_HOME/config.toml"'
        install = "\n".join(ENGINES[engine].how_to_install for engine in routine.engines)
        yield {"name": "Install the agent", "run": f"{install}\n{choose}\n"}
    if routine.sandbox:
        yield {"name": "Install the sandbox", "run": _ALLOW_NAMESPACES + _INSTALL_SANDBOX}
    elif _uses_an_engines_sandbox(routine):
        yield {"name": "Allow the agent's sandbox", "run": _ALLOW_NAMESPACES}
    if routine.secrets:
        lines = (f"printenv {name} | routines secret set {name}\n" for name in routine.secrets)
        yield {"name": "Store the secrets", "env": _secrets(routine.secrets), "run": "".join(lines)}
    if routine.base or routine.deliver.pushes:
        env = {
            "BASE": _literal(routine.base or ""),
            "PROPOSAL": _literal(proposal_branch(project, routine.name)),
        }
        yield {"name": "Restore the branches", "env": env, "run": _LOCAL_BRANCHES}


def _prices(routine: Routine, prices: Mapping[str, Price]) -> Iterator[Node]:
    """Give the job the owner's prices for the routine's models, which its budget needs."""
    lines = []
    for model in dict.fromkeys(choice.model for choice in routine.choices):
        if model and (rate := own_rate(model, prices)):
            given = msgspec.structs.asdict(rate).items()
            amounts = ", ".join(f"{key} = {value}" for key, value in given if value is not None)
            lines.append(f"prices.{json.dumps(model)} = {{ {amounts} }}")
    if lines:
        env = {"PRICES": _literal("\n".join(lines))}
        run = 'printenv PRICES >> "$ROUTINES_HOME/config.toml"'
        yield {"name": "Set the prices", "env": env, "run": run}


def _uses_an_engines_sandbox(routine: Routine) -> bool:
    if routine.permissions is Permissions.FULL:
        return False
    return any(ENGINES[engine].has_own_sandbox for engine in routine.engines)


def _run_and_keep(routine: Routine) -> Iterator[Node]:
    logins = tuple(name for engine in routine.engines for name in ENGINES[engine].key_variables)
    env = {"NAME": _literal(routine.name), **_secrets(logins)}
    if _uses_gh(routine):
        env["GH_TOKEN"] = "${{ github.token }}"
    guard = _UNTIL.format(day=routine.until) if routine.until else ""
    yield {"name": "Run the routine", "env": env, "run": guard + 'routines trigger -- "$NAME"'}
    changes = ""
    if routine.worktree:
        changes = _KEEP_COMMITS
    elif routine.edits_checkout:
        changes = _KEEP_EDITS
    yield {"name": "Collect the results", "if": "always()", "run": _KEEP_LOGS + changes}
    artifact = {"name": "routine-log", "path": "${{ runner.temp }}/kept"}
    yield {"uses": "actions/upload-artifact@v5", "if": "always()", "with": artifact}


def _permissions(routine: Routine) -> dict[str, str]:
    permissions = {"contents": "read"}
    if _uses_gh(routine):
        permissions |= {"actions": "read", "issues": "read", "pull-requests": "read"}
    for needs in gh_needs.by_key(routine).values():
        permissions |= {need.scope: "read" for need in needs if need.scope}
    if routine.deliver in (Deliver.PUSH, Deliver.PR):
        permissions["contents"] = "write"
    if routine.deliver is Deliver.PR:
        permissions["pull-requests"] = "write"
    return permissions


def _uses_gh(routine: Routine) -> bool:
    scripts = (routine.gate, routine.for_each, routine.command, routine.setup, routine.verify)
    texts = filter(None, (*scripts, *routine.allowed_tools, routine.body))
    return routine.deliver is Deliver.PR or any(re.search(r"\bgh[ :]", text) for text in texts)


def _minutes(routine: Routine) -> int:
    """Return a limit that lets the runner reach its own first, and so finish the log."""
    if routine.for_each:
        return LONGEST_JOB
    attempts = routine.timeout * (routine.retries + 1)
    waits = routine.retry_delay * (2**routine.retries - 1)  # each is twice the last
    needed = math.ceil((attempts + waits) / 60) + _MINUTES_TO_SET_UP
    return min(needed, LONGEST_JOB)


def _secrets(names: tuple[str, ...]) -> dict[str, str]:
    return {name: f"${{{{ secrets.{name} }}}}" for name in names}


def _literal(text: str) -> str:
    """Escape text, so that GitHub does not evaluate it."""
    return text.replace("${{", "${{ '${{' }}")
