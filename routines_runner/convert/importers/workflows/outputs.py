"""A workflow's `safe-outputs`, as actions and as a pull request."""

from collections.abc import Callable
from fnmatch import fnmatch

from msgspec import Struct

from routines_runner.convert.importers.task import Task
from routines_runner.convert.importers.workflows.fields import (
    Fields,
    has_expression,
    is_true,
    lose,
    mapping,
    switched_on,
    take_texts,
    texts,
)
from routines_runner.convert.importers.workflows.pull_requests import carry_pull_request
from routines_runner.definition.actions import MOST_REQUESTS

PULL_REQUEST = "create-pull-request"
PUSH = "push-to-pull-request-branch"
_Action = dict[str, object]
_NEEDS_NOTHING = ("noop", "missing-tool", "missing-data")  # an answer says these
_ANY_NUMBER = r"\d+"


class Outputs(Struct, frozen=True):
    names: list[str]  # of all that the workflow has
    actions: dict[str, str]  # the action that each has become, if any
    proposes: bool
    title_prefix: str  # of its pull request


def carry_outputs(task: Task, outputs: Fields) -> Outputs:
    jobs = mapping(outputs.pop("jobs", None))
    names = [name.replace("_", "-") for name in (*outputs, *jobs)]
    is_staged = is_true(outputs.pop("staged", None))
    actions = _carry_actions(task, outputs)
    title_prefix = ""
    if PULL_REQUEST in outputs:
        options = mapping(outputs.pop(PULL_REQUEST))
        title_prefix = "".join(take_texts(options, "title-prefix")).strip()
        carry_pull_request(task, options, stays_here=is_staged or _goes_elsewhere(options))
    lose(task, "safe-outputs", [name for name in outputs if name not in _NEEDS_NOTHING])
    lose(task, "safe-outputs.jobs", jobs)
    return Outputs(names, actions, PULL_REQUEST in names or PUSH in names, title_prefix)


def _carry_actions(task: Task, outputs: Fields) -> dict[str, str]:
    actions: dict[str, _Action] = {}
    carried = {}
    for output, (name, convert) in _ACTIONS.items():
        if output not in outputs:
            continue
        options = switched_on(mapping(outputs.pop(output)))
        try:
            if _goes_elsewhere(options):
                raise ValueError("it is for another repository")
            actions[name] = convert(options)
        except ValueError as error:
            task.lost.append(f"`{output}`, as {error}")
            continue
        carried[output] = name
        lose(task, output, options)
    task.keys["actions"] = actions
    if actions:
        task.notes.append("its actions are done in your name, so each waits until you accept it")
    if any("args" not in actions[name] for name in actions.keys() - {"issue"}):
        task.notes.append("it writes only to a run's own item; give it `github` or `for_each`")
    return carried


def _goes_elsewhere(options: Fields) -> bool:
    return "target-repo" in options


def _issue(options: Fields) -> _Action:
    always = take_texts(options, "labels")
    about = ["File an issue"]
    if prefix := "".join(take_texts(options, "title-prefix")).strip():
        about.append(f'Start its title with "{prefix}"')
    if always:
        about.append(f"Give it the labels {', '.join(always)}")
    action: _Action = {"about": ". ".join(about), "max": _most(options, 1)}
    if labels := [*always, *take_texts(options, "allowed-labels")]:
        action["labels"] = labels
    return action


def _comment(options: Fields) -> _Action:
    return {"max": _most(options, 1), **_target(options)}


def _label(options: Fields) -> _Action:
    if has_expression(options.get("blocked")):
        raise ValueError("only GitHub knows which labels it blocks")
    blocked = texts(options.pop("blocked", None))
    allowed = take_texts(options, "allowed")
    labels = [label for label in allowed if not any(fnmatch(label, each) for each in blocked)]
    if not labels:
        raise ValueError("it lists no labels; add the action `label` with those that it may use")
    return {"labels": labels, "max": _most(options, 3), **_target(options)}


def _target(options: Fields) -> _Action:
    target = str(options.pop("target", "") or "triggering")
    if target == "triggering":
        return {}
    if target == "*":
        return {"args": {"number": _ANY_NUMBER}}
    if target.isdecimal():
        return {"args": {"number": target}}
    raise ValueError("only GitHub knows its `target`")


def _most(options: Fields, default: int) -> int:
    """Return its `max`. One that is not met in full is left in `options`, and so is named."""
    given = str(options.get("max", default))
    if not (given.isdecimal() and len(given) < 10 and int(given) > 0):
        return 1
    if int(given) > MOST_REQUESTS:
        return MOST_REQUESTS
    options.pop("max", None)
    return int(given)


_ACTIONS: dict[str, tuple[str, Callable[[Fields], _Action]]] = {
    "create-issue": ("issue", _issue),
    "add-comment": ("comment", _comment),
    "add-labels": ("label", _label),
}
