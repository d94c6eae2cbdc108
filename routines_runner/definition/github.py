"""Reading the `github` key."""

import re
import warnings
from collections.abc import Iterator

from routines_runner.definition import values as v
from routines_runner.definition.document import Data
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
_EVENTS = [*Topic, *(f"{topic}.{a}" for topic, names in _ACTIONS.items() for a in names.split())]
_TRUE_OR_FALSE = (Field.DRAFT, Field.MERGED, Field.FORK)
_PROSE = (Field.TITLE, Field.BODY)


def _github(data: Data) -> GitHub:
    _refuse_unread(data)
    fields = v.as_fields(
        data if isinstance(data, dict) else {"events": data}, "events", "filters", "forks"
    )
    github = GitHub(
        tuple(map(_event, v.as_texts(fields["events"]))),
        tuple(_filters(fields.get("filters") or {})),
        v.as_boolean(v.as_text(fields.get("forks") or "false")),
    )
    for wanted in github.filters:
        if lacking := sorted(t for t in github.topics if wanted.field not in FIELDS_OF[t]):
            raise ValueError(f"{lacking[0]} events have no {wanted.field}; remove one or the other")
        if (wanted.field, wanted.values) == (Field.FORK, ("true",)) and not github.forks:
            raise ValueError("pull requests from forks are ignored; add `forks: true` to run them")
    return github


def _refuse_unread(data: Data) -> None:
    if isinstance(data, str) and data.startswith("{"):
        raise ValueError("this mapping cannot be read; quote each value that has * or [ in it")


def _event(text: str) -> str:
    event = text.lower().removesuffix(".*")
    if event not in _EVENTS:
        hint = did_you_mean(event, _EVENTS) or f"; use {', '.join(Topic)} or pull_request.opened"
        raise ValueError(f"'{text}' is not an event{hint}")
    return event


def _filters(data: Data) -> Iterator[Filter]:
    _refuse_unread(data)
    if isinstance(data, str):
        raise ValueError("`filters` takes fields with their tests, such as `base_branch: main`")
    if isinstance(data, list):
        yield from (found for item in data for found in _filters(item))
        return
    for name, tests in data.items():
        _refuse_unread(tests)
        field = v.as_member(Field, name)
        if not isinstance(tests, dict):
            is_one = field in (*_TRUE_OR_FALSE, *_PROSE)
            tests = {Operator.EQUALS if is_one else Operator.ONE_OF: tests}
        for operator, value in tests.items():
            yield _filter(field, v.as_member(Operator, operator), value)


def _filter(field: Field, operator: Operator, data: Data) -> Filter:
    if field in _TRUE_OR_FALSE:
        if operator is not Operator.EQUALS:
            raise ValueError(f"{field} is true or false; write `{field}: false`")
        return Filter(field, operator, (str(v.as_boolean(v.as_text(data))).lower(),))
    takes_a_list = operator in (Operator.ONE_OF, Operator.NOT_ONE_OF)
    values = v.as_texts(data) if takes_a_list else (v.as_text(data),)
    if not any(values):
        raise ValueError(f"the filter on {field} has no value; quote one that starts with #")
    if operator is Operator.REGEX:
        _check_regex(values[0])
    return Filter(field, operator, values)


def _check_regex(pattern: str) -> None:
    """`regex` will match it, and refuses a few patterns that `re` takes, such as [[:foo:]]."""
    import regex

    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            re.compile(pattern)
        regex.compile(re.sub(r"\{\d+", "{0", pattern))  # it would spell out each repeat
    except (re.error, regex.error, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"'{pattern}' is not a regex ({error}); correct it") from None


GITHUB = v.Kind(
    lambda entry: _github(entry.data),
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
