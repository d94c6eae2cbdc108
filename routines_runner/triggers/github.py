"""`github`: read a webhook's event, match it against a routine, and queue a run."""

from collections.abc import Callable
from typing import Annotated

import msgspec
import regex
from msgspec import Meta, Struct

from routines_runner.errors import JSON_ERRORS, UsageError
from routines_runner.models.github import Field, Filter, GitHub, Operator, Topic
from routines_runner.models.runs import LONGEST_TEXT, Item, Request, Run
from routines_runner.models.triggers import Trigger
from routines_runner.store.context import Context
from routines_runner.system.text import clean, describe_cut, first_lines, one_line
from routines_runner.triggers.http import queue_within_limit

_REGEX_SECONDS = 1  # anyone can write a title, and some patterns never finish on some text
_ANY_CASE = (Field.AUTHOR, Field.LABELS, Field.REPOSITORY)  # as on GitHub
_ITEM_PREFIXES = {Topic.PULL_REQUEST: "pr", Topic.ISSUES: "issue", Topic.RELEASE: "release"}
_COMPARISONS: dict[Operator, Callable[[str, str], bool]] = {
    Operator.CONTAINS: str.__contains__,
    Operator.STARTS_WITH: str.startswith,
}


class _User(Struct):
    login: str = ""


class _Label(Struct):
    name: str


class _Repository(Struct):
    full_name: str = ""
    fork: bool = False


class _Branch(Struct):
    ref: str = ""
    sha: Annotated[str, Meta(pattern=r"\A[0-9a-f]{40,64}\Z")] | None = None
    repo: _Repository | None = None


class _Subject(Struct):
    """A pull request, an issue or a release."""

    id: int = 0
    number: int = 0
    html_url: str = ""
    title: str | None = None
    name: str | None = None
    tag_name: str = ""
    body: str | None = None
    user: _User | None = None
    author: _User | None = None
    labels: list[_Label] = []
    draft: bool = False
    merged: bool | None = None
    head: _Branch | None = None
    base: _Branch | None = None


class _Delivery(Struct):
    action: str
    pull_request: _Subject | None = None
    issue: _Subject | None = None
    release: _Subject | None = None
    repository: _Repository | None = None


class Event(Struct, frozen=True):
    topic: Topic
    action: str
    number: int
    facts: dict[Field, list[str]]  # only the labels are more or fewer than one
    url: str
    tag: str
    head_commit: str | None

    @property
    def name(self) -> str:
        return f"{self.topic}.{self.action}"


def read_event(topic: Topic, body: bytes) -> Event:
    try:
        delivery = msgspec.json.decode(body, type=_Delivery)
    except JSON_ERRORS as error:
        raise UsageError(f"the body is not a {topic} event: {error}") from None
    field = topic.removesuffix("s")  # an `issues` event has an `issue`
    subject: _Subject | None = getattr(delivery, field)
    if subject is None:
        raise UsageError(f"the body is not a {topic} event: it has no `{field}`")
    repository = delivery.repository or _Repository()
    author = subject.user or subject.author or _User()
    facts = {
        Field.REPOSITORY: [repository.full_name],
        Field.AUTHOR: [author.login],
        Field.TITLE: [subject.title or subject.name or subject.tag_name],
        Field.LABELS: [label.name for label in subject.labels],
        Field.DRAFT: _truth(subject.draft),
        Field.BODY: [clean(subject.body or "")],
    }
    commit = None
    if topic is Topic.PULL_REQUEST:
        head = subject.head or _Branch()
        base = subject.base or _Branch()
        commit = head.sha
        if not commit:
            raise UsageError("the pull request has no head commit")
        facts |= {
            Field.BASE_BRANCH: [base.ref],
            Field.HEAD_BRANCH: [head.ref],
            Field.MERGED: _truth(subject.merged),
            Field.FORK: _truth(_is_fork(head.repo, base.repo or repository)),
        }
    number = subject.number or subject.id
    return Event(topic, delivery.action, number, facts, subject.html_url, subject.tag_name, commit)


def _truth(value: bool | None) -> list[str]:
    return ["true" if value else "false"]


def mismatch(wanted: GitHub, event: Event) -> str | None:
    """Say why the event does not fire a routine that asks for `wanted`, or return None."""
    if event.topic not in wanted.events and event.name not in wanted.events:
        return f"it does not ask for {event.name}"
    if event.facts.get(Field.FORK) == ["true"] and not wanted.forks:
        return "the pull request is from a fork, and `forks: true` is not set"
    for test in wanted.filters:
        try:
            if not _holds(test, event.facts[test.field]):
                return f"a filter does not hold: {test}"
        except TimeoutError:
            return f"a filter took over {_REGEX_SECONDS}s: {test}"
    return None


def request_for(event: Event) -> Request:
    facts = {field: ", ".join(values) for field, values in event.facts.items()}
    title = facts.pop(Field.TITLE)
    body = facts.pop(Field.BODY)
    label = event.tag or f"#{event.number}"
    heading = f"{event.name} {label}"
    lines = [f"{heading}: {title}", f"url: {event.url}"]
    lines += [f"{field}: {value}" for field, value in facts.items() if value]
    about = "\n".join(one_line(line, 2000) for line in lines)
    text = first_lines(body, LONGEST_TEXT - len(about.encode()) - 2)
    return Request(
        payload=f"{about}\n\n{text}",
        cuts=() if text == body else (describe_cut("the event's body", text, "64 KB"),),
        start_commit=event.head_commit,
        start_ref=f"refs/pull/{event.number}/head" if event.head_commit else None,
        item=Item(f"{_ITEM_PREFIXES[event.topic]}-{event.number}", one_line(heading)),
    )


def fire(ctx: Context, name: str, delivery: str, request: Request) -> Run:
    return queue_within_limit(ctx, name, Trigger.GITHUB, delivery, request)


def _is_fork(head: _Repository | None, base: _Repository) -> bool:
    """Whether a pull request comes from another repository.

    `head.fork` alone would be true for every branch of a project that is itself a fork.
    """
    if head is None:  # it was deleted
        return True
    if base.full_name:
        return head.full_name != base.full_name
    return head.fork


def _holds(test: Filter, found: list[str]) -> bool:
    if test.operator is Operator.REGEX:
        pattern = regex.compile(test.values[0], regex.DOTALL)
        return any(pattern.fullmatch(value, timeout=_REGEX_SECONDS) for value in found)
    fold = str.casefold if test.field in _ANY_CASE else str
    compare = _COMPARISONS.get(test.operator, str.__eq__)
    if test.field is Field.LABELS and test.operator is Operator.CONTAINS:
        compare = str.__eq__  # the label `not-a-bug` is not the label `bug`
    matches = any(compare(fold(value), fold(given)) for value in found for given in test.values)
    if test.operator is Operator.NOT_ONE_OF:
        return not matches
    return matches
