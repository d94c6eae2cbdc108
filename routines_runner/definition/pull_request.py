"""Read the keys `pull_request` and `follow_up`."""

import re

from routines_runner.definition import values as v
from routines_runner.definition.document import Entry
from routines_runner.models.routine import FollowUp, PullOptions

_REVIEWER = re.compile(r"[\w-]+(/[\w.-]+)?")


def _options(entry: Entry) -> PullOptions:
    if not isinstance(entry.data, dict):
        raise ValueError("this takes a mapping; write {draft: true, labels: [bot]}")
    fields = v.as_fields({"draft": "false", **entry.data}, *PullOptions.__struct_fields__)
    return PullOptions(
        draft=v.as_boolean(v.as_text(fields["draft"])),
        labels=v.as_texts(fields.get("labels", "")),
        reviewers=tuple(map(_reviewer, v.as_texts(fields.get("reviewers", "")))),
        auto_merge=v.as_boolean(v.as_text(fields.get("auto_merge", "false"))),
    )


def _reviewer(text: str) -> str:
    name = text.removeprefix("@")
    if not _REVIEWER.fullmatch(name):
        raise ValueError(f"'{text}' is no login or team; write one like octocat or acme/core")
    return name


def _follow_up(entry: Entry) -> tuple[FollowUp, ...]:
    return tuple(dict.fromkeys(v.as_member(FollowUp, text) for text in v.TEXTS.read(entry)))


PULL_REQUEST = v.Kind(
    _options,
    {
        "type": "object",
        "properties": {
            "draft": v.BOOLEAN.schema,
            "labels": v.TEXTS.schema,
            "reviewers": v.TEXTS.schema,
            "auto_merge": v.BOOLEAN.schema,
        },
        "additionalProperties": False,
    },
)
FOLLOW_UP = v.Kind(_follow_up, {"type": ["string", "array"], "items": v.choice(FollowUp).schema})
