"""Read the key `github`."""

import re
import warnings
from collections.abc import Iterator

from routines_runner.definition import values as v
from routines_runner.definition.document import Data, Entry
from routines_runner.errors import did_you_mean
from routines_runner.models.github import FIELDS_OF, Field, Filter, GitHub, Operator, Topic

_OF_CONVERSATIONS = """
    opened edited closed reopened assigned unassigned labeled unlabeled locked unlocked
    milestoned demilestoned
"""
_ACTIONS = {
    Topic.PULL_REQUEST: f"""{_OF_CONVERSATIONS} synchronize ready_for_review converted_to_draft
        review_requested review_request_removed auto_merge_enabled auto_merge_disabled
        enqueued dequeued""",
    Topic.ISSUES: f"{_OF_CONVERSATIONS} deleted transferred pinned unpinned typed untyped",
    Topic.RELEASE: "created published unpublished released prereleased edited deleted",
}
_TRUE_OR_FALSE = (Field.DRAFT, Field.MERGED, Field.FORK)
_PROSE = (Field.TITLE, Field.BODY)


def _known_events() -> list[str]:
    events: list[str] = list(Topic)
    for topic, actions in _ACTIONS.items():
        events += [f"{topic}.{action}" for action in actions.split()]
    return events


def _github(entry: Entry) -> GitHub:
    data = entry.data
    _refuse_unread(data)
    if not isinstance(data, dict):
        data = {"events": data}
    fields = v.as_fields(data, "events", "filters", "forks")
    github = GitHub(
        tuple(map(_event, v.as_texts(v.required(fields, "events")))),
        tuple(_filters(fields.get("filters") or {})),
        v.as_boolean(fields.get("forks") or "false"),
    )
    for wanted in github.filters:
        for topic in sorted(github.topics):
            if wanted.field not in FIELDS_OF[topic]:
                raise ValueError(f"{topic} events have no {wanted.field}; remove one or the other")
        wants_forks = wanted.field is Field.FORK and wanted.values == ("true",)
        if wants_forks and not github.forks:
            raise ValueError("pull requests from forks are ignored; add `forks: true` to run them")
    return github


def _refuse_unread(data: Data) -> None:
    """Refuse a mapping that YAML rejected, and that was therefore kept as text."""
    if isinstance(data, str) and data.startswith("{"):
        raise ValueError("this mapping cannot be read; quote each value that has * or [ in it")


def _event(text: str) -> str:
    event = text.lower().removesuffix(".*")
    known = _known_events()
    if event not in known:
        hint = did_you_mean(event, known) or f"; use {', '.join(Topic)} or pull_request.opened"
        raise ValueError(f"'{text}' is not an event{hint}")
    return event


def _filters(data: Data) -> Iterator[Filter]:
    _refuse_unread(data)
    if isinstance(data, str):
        raise ValueError("`filters` takes fields with their tests, such as `base_branch: main`")
    if isinstance(data, list):
        for item in data:
            yield from _filters(item)
        return
    for name, tests in data.items():
        _refuse_unread(tests)
        field = v.as_member(Field, name)
        if not isinstance(tests, dict):
            tests = {_default_operator(field): tests}
        for operator, value in tests.items():
            yield _filter(field, v.as_member(Operator, operator), value)


def _default_operator(field: Field) -> Operator:
    if field in (*_TRUE_OR_FALSE, *_PROSE):
        return Operator.EQUALS
    return Operator.ONE_OF


def _filter(field: Field, operator: Operator, data: Data) -> Filter:
    if field in _TRUE_OR_FALSE:
        if operator is not Operator.EQUALS:
            raise ValueError(f"{field} is true or false; write `{field}: false`")
        truth = "true" if v.as_boolean(data) else "false"
        return Filter(field, operator, (truth,))
    takes_a_list = operator in (Operator.ONE_OF, Operator.NOT_ONE_OF)
    values = v.as_texts(data) if takes_a_list else (v.as_text(data),)
    if not any(values):
        raise ValueError(f"the filter on {field} has no value; quote one that starts with #")
    if operator is Operator.REGEX:
        _check_regex(values[0])
    return Filter(field, operator, values)


def _check_regex(pattern: str) -> None:
    """Refuse a pattern unless both `re` and `regex` take it.

    `regex` does the matching, and refuses a few patterns that `re` takes, such as [[:foo:]].
    """
    import regex

    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            re.compile(pattern)
        regex.compile(re.sub(r"\{\d+", "{0", pattern))  # it would spell out each repeat
    except (re.error, regex.error, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"'{pattern}' is not a regex ({error}); correct it") from None


GITHUB = v.ValueType(
    _github,
    {
        "type": ["string", "array", "object"],
        "properties": {
            "events": v.TEXTS.schema,
            "filters": {"type": ["object", "array"]},
            "forks": v.BOOLEAN.schema,
        },
        "additionalProperties": False,
    },
)
