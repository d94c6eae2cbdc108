"""The `github` key: which of GitHub's events fire a routine."""

from enum import StrEnum

from msgspec import Struct


class Topic(StrEnum):
    PULL_REQUEST = "pull_request"
    ISSUES = "issues"
    RELEASE = "release"


class Field(StrEnum):
    AUTHOR = "author"
    TITLE = "title"
    BODY = "body"
    BASE_BRANCH = "base_branch"
    HEAD_BRANCH = "head_branch"
    LABELS = "labels"
    DRAFT = "draft"
    MERGED = "merged"
    FORK = "fork"
    REPOSITORY = "repository"


class Operator(StrEnum):
    EQUALS = "equals"
    CONTAINS = "contains"
    STARTS_WITH = "starts_with"
    ONE_OF = "one_of"
    NOT_ONE_OF = "not_one_of"
    REGEX = "regex"


_VERBS = {
    Operator.EQUALS: "is",
    Operator.CONTAINS: "contains",
    Operator.STARTS_WITH: "starts with",
    Operator.ONE_OF: "is",
    Operator.NOT_ONE_OF: "is not",
    Operator.REGEX: "matches",
}
_OF_ALL = frozenset({Field.AUTHOR, Field.TITLE, Field.BODY, Field.REPOSITORY})
FIELDS_OF = {
    Topic.PULL_REQUEST: frozenset(Field),
    Topic.ISSUES: _OF_ALL | {Field.LABELS},
    Topic.RELEASE: _OF_ALL | {Field.DRAFT},
}


class Filter(Struct, frozen=True):
    field: Field
    operator: Operator
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.field} {_VERBS[self.operator]} {' or '.join(self.values)}"


class GitHub(Struct, frozen=True, omit_defaults=True):
    events: tuple[str, ...]  # `pull_request.opened`, or `pull_request` for each of its actions
    filters: tuple[Filter, ...] = ()
    forks: bool = False

    @property
    def topics(self) -> set[Topic]:
        return {Topic(event.partition(".")[0]) for event in self.events}

    def __str__(self) -> str:
        text = f"on GitHub's {', '.join(self.events)}"
        if self.filters:
            text += f" where {' and '.join(map(str, self.filters))}"
        if self.forks:
            text += ", forks too"
        return text
