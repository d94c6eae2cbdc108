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
from routines_runner.system.text import clean, one_line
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
    about: _Subject | None = getattr(delivery, topic.removesuffix("s"))
    if about is None:
        raise UsageError(f"the body is not a {topic} event: it has no `{topic.removesuffix('s')}`")
    repository = delivery.repository or _Repository()
    facts = {
        Field.REPOSITORY: [repository.full_name],
        Field.AUTHOR: [(about.user or about.author or _User()).login],
        Field.TITLE: [about.title or about.name or about.tag_name],
        Field.LABELS: [label.name for label in about.labels],
        Field.DRAFT: [str(about.draft).lower()],
        Field.BODY: [clean(about.body or "")],
    }
    commit = None
    if topic is Topic.PULL_REQUEST:
        head, base = about.head or _Branch(), about.base or _Branch()
        if not (commit := head.sha):
            raise UsageError("the pull request has no head commit")
        facts |= {
            Field.BASE_BRANCH: [base.ref],
            Field.HEAD_BRANCH: [head.ref],
            Field.MERGED: [str(bool(about.merged)).lower()],
            Field.FORK: [str(_is_fork(head.repo, base.repo or repository)).lower()],
        }
    number = about.number or about.id
    return Event(topic, delivery.action, number, facts, about.html_url, about.tag_name, commit)


def mismatch(wanted: GitHub, event: Event) -> str | None:
    """Why the event does not fire a routine that asks for `wanted`."""
    if not {event.topic, event.name} & set(wanted.events):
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
    body, heading = facts.pop(Field.BODY), f"{event.name} {event.tag or f'#{event.number}'}"
    lines = [f"{heading}: {facts.pop(Field.TITLE)}", f"url: {event.url}"]
    lines += [f"{field}: {value}" for field, value in facts.items() if value]
    return Request(
        payload="\n".join([*(one_line(line, 2000) for line in lines), "", body])[:LONGEST_TEXT],
        start_commit=event.head_commit,
        start_ref=event.head_commit and f"refs/pull/{event.number}/head",
        item=Item(f"{_ITEM_PREFIXES[event.topic]}-{event.number}", one_line(heading)),
    )


def fire(ctx: Context, name: str, delivery: str, request: Request) -> Run:
    return queue_within_limit(ctx, name, Trigger.GITHUB, delivery, request)


def _is_fork(head: _Repository | None, base: _Repository) -> bool:
    """`head.fork` alone would be true for every branch of a project that is itself a fork."""
    if head is None:  # it was deleted
        return True
    return head.full_name != base.full_name if base.full_name else head.fork


def _holds(test: Filter, found: list[str]) -> bool:
    if test.operator is Operator.REGEX:
        pattern = regex.compile(test.values[0], regex.DOTALL)
        return any(pattern.fullmatch(value, timeout=_REGEX_SECONDS) for value in found)
    fold = str.casefold if test.field in _ANY_CASE else str
    compare = _COMPARISONS.get(test.operator, str.__eq__)
    if (test.field, test.operator) == (Field.LABELS, Operator.CONTAINS):
        compare = str.__eq__  # the label `not-a-bug` is not the label `bug`
    met = any(compare(fold(value), fold(given)) for value in found for given in test.values)
    return met != (test.operator is Operator.NOT_ONE_OF)
