"""What an owner lets a routine ask for, with one class for each way of doing it.

`actions/` has the code that does each of them.
"""

import re
from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import ClassVar

from msgspec import Struct

from routines_runner.system.text import script_on_one_line

# As `for_each` or a webhook names an issue or a pull request: 12, pr-12, or 12-1a2b3c4 for a push.
_NUMBERED_ITEM = re.compile(r"(?:issue-|pr-|#)?([0-9]{1,10})(?:-[0-9a-f]{7,64})?")
_NUMBER = re.compile(r"[0-9]{1,10}")


class Send(StrEnum):
    AUTO = "auto"
    REVIEW = "review"


class ActionRequest(Struct, frozen=True):
    """What a run asks for, apart from the text."""

    name: str  # of the action
    key: str
    heading: str = ""  # its `title`, which in a stored record would be taken for a name
    args: dict[str, str] = {}

    @property
    def label(self) -> str:
        """Such as "fix cart-rounding". It is done once for its routine."""
        return f"{self.name} {self.key}"

    @property
    def labels(self) -> list[str]:
        names = (name.strip() for name in self.args.get("labels", "").split(","))
        return list(dict.fromkeys(filter(None, names)))

    @property
    def particulars(self) -> list[str]:
        """A line for its title, and one for each argument."""
        given = {"title": self.heading} | self.args
        return [f"{name}: {value}" for name, value in given.items() if value]

    def number(self, item: str) -> str | None:
        """Return the issue or pull request that it names, or else the one that the item is."""
        own = _NUMBERED_ITEM.fullmatch(item)
        return self.args.get("number") or (own[1] if own else None)


class Action(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="way"):
    about: str = ""
    args: dict[str, str] = {}  # a pattern for each, which the whole value must match
    secrets: tuple[str, ...] = ()
    max: int = 3  # for each run
    send: Send = Send.REVIEW

    once_done: ClassVar[str] = "is done"
    needs_title: ClassVar[bool] = False
    needs_text: ClassVar[bool] = False
    runs_the_projects_files: ClassVar[bool] = False  # so the run must not be able to write them
    is_safe_to_repeat: ClassVar[bool] = True  # a second try can see that the first has worked

    @property
    def purpose(self) -> str:
        """What it does, in words that follow "ask to"."""
        raise NotImplementedError

    def effect(self, request: ActionRequest, item: str) -> str:
        """Say what doing this request comes to, in the same form."""
        return self.purpose

    def attributes(self) -> dict[str, str]:
        """Return what a request may give besides its name, key and title, each with its rule."""
        return {name: f"must match {pattern}" for name, pattern in self.args.items()}

    def faults(self, request: ActionRequest, text: str, item: str) -> Iterator[str]:
        """Yield each way in which a request goes beyond this, or lacks something."""
        if self.needs_title and not request.heading:
            yield "it needs a `title`"
        if self.needs_text and not text:
            yield "it needs a text between its tags"
        for name in sorted(request.args.keys() - self.attributes().keys()):
            yield f"it takes no `{name}`"
        for name, pattern in self.args.items():
            value = request.args.get(name, "")
            if not re.fullmatch(pattern, value):
                yield f"`{name}` must match {pattern}"
            elif value.startswith("-") and not pattern.startswith("-"):
                yield f"`{name}` must not start with -, or a program could take it for an option"


class _OnAnIssue(Action, frozen=True, kw_only=True):
    """It goes to the run's own item, unless `args` has a pattern for `number`."""

    @property
    def _where(self) -> str:
        if "number" in self.args:
            return "an issue or pull request on GitHub"
        return "the run's own issue or pull request on GitHub"

    def faults(self, request: ActionRequest, text: str, item: str) -> Iterator[str]:
        yield from super().faults(request, text, item)
        if not _NUMBER.fullmatch(request.number(item) or ""):
            yield "this run's item is no issue or pull request, and it names none that it may"


class FileIssue(Action, frozen=True, kw_only=True, tag="issue"):
    labels: tuple[str, ...] = ()  # those that a request may choose from

    needs_title = True

    @property
    def purpose(self) -> str:
        return "file an issue on GitHub"

    def attributes(self) -> dict[str, str]:
        return super().attributes() | _rule_for_labels(self.labels)

    def faults(self, request: ActionRequest, text: str, item: str) -> Iterator[str]:
        yield from super().faults(request, text, item)
        yield from _other_labels(request, self.labels)


class Comment(_OnAnIssue, frozen=True, kw_only=True, tag="comment"):
    needs_text = True

    @property
    def purpose(self) -> str:
        return f"comment on {self._where}"

    def effect(self, request: ActionRequest, item: str) -> str:
        return f"comment on #{request.number(item)} on GitHub"


class Label(_OnAnIssue, frozen=True, kw_only=True, tag="label"):
    labels: tuple[str, ...] = ()

    @property
    def purpose(self) -> str:
        return f"label {self._where}"

    def effect(self, request: ActionRequest, item: str) -> str:
        return f"label #{request.number(item)} on GitHub, without posting the text"

    def attributes(self) -> dict[str, str]:
        return super().attributes() | _rule_for_labels(self.labels)

    def faults(self, request: ActionRequest, text: str, item: str) -> Iterator[str]:
        yield from super().faults(request, text, item)
        yield from _other_labels(request, self.labels)
        if not request.labels:
            yield "it needs `labels`"


class RunCommand(Action, frozen=True, kw_only=True, tag="run"):
    run: str
    timeout: float = 60

    runs_the_projects_files = True
    is_safe_to_repeat = False

    @property
    def purpose(self) -> str:
        return f"run `{script_on_one_line(self.run, 10_000)}`"


class StartRoutine(Action, frozen=True, kw_only=True, tag="trigger"):
    trigger: str

    once_done = "is handed over"  # the work itself is still to come
    needs_title = True
    runs_the_projects_files = True

    @property
    def purpose(self) -> str:
        return f"start the routine {self.trigger}"

    def faults(self, request: ActionRequest, text: str, item: str) -> Iterator[str]:
        yield from super().faults(request, text, item)
        # The key becomes that run's item, and would choose the issue that it may write to.
        if request.key != item and _NUMBERED_ITEM.fullmatch(request.key):
            yield "its `key` reads as an issue's number; use words"


AnyAction = FileIssue | Comment | Label | RunCommand | StartRoutine


def secrets_of(actions: Mapping[str, Action]) -> set[str]:
    return {name for action in actions.values() for name in action.secrets}


def argument_variable(name: str) -> str:
    return f"ROUTINE_ARG_{name.upper().replace('-', '_')}"


def _rule_for_labels(labels: tuple[str, ...]) -> dict[str, str]:
    return {"labels": f"any of {', '.join(labels)}, with commas between"} if labels else {}


def _other_labels(request: ActionRequest, allowed: tuple[str, ...]) -> Iterator[str]:
    if allowed and (others := [label for label in request.labels if label not in allowed]):
        yield f"`labels` may have {', '.join(allowed)}, and not {', '.join(others)}"
