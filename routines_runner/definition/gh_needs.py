"""What a routine asks of GitHub through `gh`, as far as its file shows."""

import re

from msgspec import Struct

from routines_runner.models.actions import Comment, FileIssue, Label
from routines_runner.models.routine import Deliver, FollowUp, Routine

API_HOST = "api.github.com"


class Need(Struct, frozen=True):
    sign: str  # a pattern that a script with this need matches
    probe: tuple[str, ...]  # the arguments of a `gh` command that reads a little of it
    scope: str | None = None  # its permission in GitHub Actions, if not every workflow gets that


def _of_the_repository(area: str, path: str, scope: str | None = None) -> Need:
    probe = ("api", f"repos/{{owner}}/{{repo}}/{path}?per_page=1", "--silent")
    return Need(rf"\{{repo\}}/{area}\b", probe, scope)


_LOGIN = Need(r"\bgh (?!api\b)[a-z]|\bgh api .*\brepos/", ("api", "rate_limit", "--silent"))
_ACTIONS = _of_the_repository("actions", "actions/runs")
_ISSUES = _of_the_repository("issues", "issues")
_NEEDS = (
    _LOGIN,
    _ACTIONS,
    _ISSUES,
    _of_the_repository("pulls", "pulls"),
    _of_the_repository("dependabot", "dependabot/alerts", "vulnerability-alerts"),
    Need(r"/check-runs\b", _LOGIN.probe, "checks"),  # which a script may well do without
)
_PULL_REQUESTS = Need("", ("pr", "list", "--limit=1", "--json=url"))


def of_script(script: str | None) -> list[Need]:
    return [need for need in _NEEDS if re.search(need.sign, script or "")]


def of_its_run(routine: Routine) -> dict[str, list[Need]]:
    """Return the needs of the keys whose `gh` runs in the sandbox, if the routine has one."""
    scripts = {"command": routine.command, "allowed_tools": "\n".join(routine.allowed_tools)}
    return {key: found for key, script in scripts.items() if (found := of_script(script))}


def by_key(routine: Routine) -> dict[str, list[Need]]:
    """Return the needs of the keys that use `gh` on the owner's machine, outside any sandbox."""
    needs = {"gate": of_script(routine.gate), "for_each": of_script(routine.for_each)}
    if not (routine.sandbox or routine.runs_on):
        needs |= of_its_run(routine)
    if routine.deliver is Deliver.PR:
        needs["deliver"] = [_PULL_REQUESTS]
    if any(isinstance(action, FileIssue | Comment | Label) for action in routine.actions.values()):
        needs["actions"] = [_ISSUES]
    if FollowUp.CHECKS in routine.follow_up:
        needs["follow_up"] = [_ACTIONS]
    return {key: found for key, found in needs.items() if found}
