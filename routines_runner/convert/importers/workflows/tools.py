"""A workflow's `tools`, as `permissions` and rules."""

from msgspec import Struct

from routines_runner.convert.importers.task import Task
from routines_runner.convert.importers.workflows.fields import (
    Fields,
    is_false,
    is_true,
    lose,
    mapping,
    switched_on,
    texts,
)
from routines_runner.errors import command
from routines_runner.models.routine import Deliver, Permissions

TOKEN = "GH_TOKEN"
_ANY_COMMAND = {"*", ":*"}
_WEB = {"web-fetch": "WebFetch", "web-search": "WebSearch"}
_MEMORIES = ("cache-memory", "repo-memory")
_READING_GITHUB = (
    *("issue list", "issue view", "label list", "pr checks", "pr diff", "pr list", "pr view"),
    *("release list", "release view", "run list", "run view", "search"),
)
_ABOUT_THE_TOKEN = (
    "it reads GitHub through `gh`, and can do all that its token can, whatever `permissions` and "
    "`tools.github` allowed; store one that can only read this repository with "
    f"{command('secret', 'set', TOKEN)}"
)


class Tools(Struct, frozen=True):
    reads_github: bool
    missing: list[str]


def carry_tools(task: Task, given: Fields, *, proposes: bool) -> Tools:
    reads_github = not is_false(given.get("github"))  # every workflow has that, unless it says no
    tools = switched_on(given)
    bash = tools.pop("bash", None)
    web = [tool for name, tool in _WEB.items() if tools.pop(name, None) is not None]
    edits = tools.pop("edit", None) is not None
    if is_true(bash) or _ANY_COMMAND.intersection(texts(bash)):
        _allow_everything(task, web)
    else:
        rules = [_rule(each) for each in texts(bash)]
        if reads_github:
            rules += [f"Bash(gh {each} *)" for each in _READING_GITHUB]
        level = Permissions.EDIT if edits or proposes else Permissions.READ_ONLY
        task.keys["permissions"] = level.value
        task.keys["allowed_tools"] = [*rules, *web]
    if not proposes and task.keys["permissions"] != Permissions.READ_ONLY:
        task.keys["deliver"] = Deliver.NONE.value
    if reads_github:
        task.keys["secrets"] = [TOKEN]
        task.notes.append(_ABOUT_THE_TOKEN)
        lose(task, "tools.github", mapping(tools.pop("github", None)))
    if memories := [name for name in _MEMORIES if tools.pop(name, None) is not None]:
        task.keys["memory"] = True
        task.lost.append(f"the files of {' and '.join(memories)}; it keeps notes in their place")
    lose(task, "tools", tools)
    return Tools(reads_github, list(tools))


def _allow_everything(task: Task, web: list[str]) -> None:
    task.keys["permissions"] = Permissions.FULL.value
    task.keys["disallowed_tools"] = [tool for tool in _WEB.values() if tool not in web]
    task.notes.append("it could run any command, so it has `permissions: full`, in the sandbox")


def _rule(pattern: str) -> str:
    if pattern.endswith(":*"):
        pattern = f"{pattern.removesuffix(':*')} *"
    return f"Bash({pattern})"
