"""Read the keys whose value is a mapping of fixed fields. Some take a shorter form too."""

import re
from pathlib import PurePosixPath

from routines_runner.definition import values as v
from routines_runner.definition.document import Data, Entry
from routines_runner.models.routine import (
    SANDBOX_SWITCHES,
    After,
    CommitStyle,
    Ending,
    OnCommit,
    PullOptions,
    SandboxOptions,
    Shares,
)

_AUTHOR = re.compile(r"\w[^<>\n]* <[^<>\s]+@[^<>\s]+>")
_REVIEWER = re.compile(r"[\w-]+(/[\w.-]+)?")


def _schema(json_type: str | list[str], **fields: v.ValueType) -> v.Schema:
    properties = {name: field.schema for name, field in fields.items()}
    return {"type": json_type, "properties": properties, "additionalProperties": False}


def _refuse_unread(data: Data) -> None:
    """Refuse a mapping that YAML rejected, and that was therefore kept as text."""
    if isinstance(data, str) and re.match(r"\[?\s*\{", data):
        raise ValueError("this mapping cannot be read; put quotes round each value with a * in it")


def _after(data: Data) -> tuple[After, ...]:
    _refuse_unread(data)
    if isinstance(data, list):
        return tuple(after for item in data for after in _after(item))
    if isinstance(data, str):
        return tuple(After(name) for name in v.as_texts(data))
    fields = v.as_fields(data, "routine", "on")
    names = v.required(fields, "routine")
    ending = v.as_member(Ending, v.as_text(fields.get("on", Ending.SUCCEEDED)))
    return tuple(After(name, ending) for name in v.as_texts(names))


_ONE_AFTER = _schema(["string", "object"], routine=v.TEXTS, on=v.one_of(Ending))
AFTER = v.ValueType(
    lambda entry: _after(v.as_meant(entry)),
    {"anyOf": [_ONE_AFTER, {"type": "array", "items": _ONE_AFTER}]},
)


def _on_commit(entry: Entry) -> OnCommit:
    data = entry.data
    _refuse_unread(data)
    if not isinstance(data, dict):
        data = {"branch": data}
    fields = v.as_fields(data, "branch", "paths", "fetch_every")
    return OnCommit(
        v.as_revision(v.as_text(v.required(fields, "branch"))),
        tuple(map(v.as_pattern, v.as_texts(fields.get("paths", "")))),
        v.as_duration(v.as_text(fields.get("fetch_every", "5m"))),
    )


ON_COMMIT = v.ValueType(
    _on_commit, _schema(["string", "object"], branch=v.TEXT, paths=v.TEXTS, fetch_every=v.TEXT)
)


def _commit_style(entry: Entry) -> CommitStyle:
    if not isinstance(entry.data, dict):
        raise ValueError(
            "this takes a mapping; write {author: Bot <bot@example.com>, sign_off: true}"
        )
    fields = v.as_fields(entry.data, "sign_off", "author")
    author = v.as_text(fields.get("author", ""))
    if author and not _AUTHOR.fullmatch(author):
        raise ValueError(f"'{author}' is not a name and an address; write Bot <bot@example.com>")
    return CommitStyle(author or None, v.as_boolean(fields.get("sign_off", "false")))


COMMIT_STYLE = v.ValueType(
    _commit_style, _schema(["string", "object"], author=v.TEXT, sign_off=v.BOOLEAN)
)


def _pull_request(entry: Entry) -> PullOptions:
    if not isinstance(entry.data, dict):
        raise ValueError("this takes a mapping; write {draft: true, labels: [bot]}")
    fields = v.as_fields(entry.data, *PullOptions.__struct_fields__)
    return PullOptions(
        draft=v.as_boolean(fields.get("draft", "false")),
        labels=v.as_texts(fields.get("labels", "")),
        reviewers=tuple(map(_reviewer, v.as_texts(fields.get("reviewers", "")))),
        auto_merge=v.as_boolean(fields.get("auto_merge", "false")),
    )


def _reviewer(text: str) -> str:
    name = text.removeprefix("@")
    if not _REVIEWER.fullmatch(name):
        raise ValueError(f"'{text}' is no login or team; write one like octocat or acme/core")
    return name


PULL_REQUEST = v.ValueType(
    _pull_request,
    _schema("object", draft=v.BOOLEAN, labels=v.TEXTS, reviewers=v.TEXTS, auto_merge=v.BOOLEAN),
)


def _shared(entry: Entry) -> bool | Shares:
    if not isinstance(entry.data, dict):
        return v.as_boolean(entry.data)
    fields = v.as_fields(entry.data, "answers")
    return Shares.ANSWERS if v.as_boolean(fields.get("answers", "false")) else True


SHARED = v.ValueType(_shared, _schema(["boolean", "object"], answers=v.BOOLEAN))


def _sandbox(entry: Entry) -> SandboxOptions:
    data = entry.data
    if isinstance(data, str) and not data.lstrip().startswith("{"):
        return SandboxOptions(on=v.as_boolean(data))
    if not isinstance(data, dict):
        raise ValueError("this cannot be read; write true, false or {read: [~/a], write: [~/b]}")
    fields = v.as_fields(data, *SANDBOX_SWITCHES, "read", "write")
    if any(isinstance(paths, list) and "" in paths for paths in fields.values()):
        raise ValueError('YAML takes a bare ~ for nothing; write "~" with the quotes')
    return SandboxOptions(
        on=True,
        read=tuple(map(_whole_path, v.as_texts(fields.get("read", "")))),
        write=tuple(map(_whole_path, v.as_texts(fields.get("write", "")))),
        **{name: v.as_boolean(fields[name]) for name in SANDBOX_SWITCHES if name in fields},
    )


def _whole_path(text: str) -> str:
    path = PurePosixPath(text)
    is_rooted = path.parts[:1] in (("/",), ("~",))
    has_wildcard = any(letter in text for letter in "*?[]")
    if not is_rooted or has_wildcard or ".." in path.parts:
        raise ValueError(f"'{text}' is not a whole path; write one like ~/data or /srv/data")
    return str(path)


SANDBOX = v.ValueType(
    _sandbox,
    _schema(
        ["boolean", "object"],
        read=v.TEXTS,
        write=v.TEXTS,
        **dict.fromkeys(SANDBOX_SWITCHES, v.BOOLEAN),
    ),
)
