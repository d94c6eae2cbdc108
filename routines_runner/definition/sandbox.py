"""Reading the keys `sandbox` and `network`."""

from pathlib import PurePosixPath

from routines_runner.definition import values as v
from routines_runner.definition.document import Entry
from routines_runner.models.routine import HOST, SandboxOptions

_THIS_MACHINE = ("localhost", "127.0.0.1", "[::1]")


def _options(entry: Entry) -> SandboxOptions:
    data = entry.data
    if isinstance(data, list) or (isinstance(data, str) and data.lstrip().startswith("{")):
        raise ValueError("this cannot be read; write true, false or {read: [~/a], write: [~/b]}")
    if isinstance(data, str):
        return SandboxOptions(on=v.as_boolean(v.as_text(data)))
    fields = v.as_fields({"unix_sockets": "false", **data}, "unix_sockets", "read", "write")
    if any(isinstance(paths, list) and "" in paths for paths in fields.values()):
        raise ValueError('YAML takes a bare ~ for nothing; write "~" with the quotes')
    read, write = (tuple(map(_path, v.as_texts(fields.get(key, "")))) for key in ("read", "write"))
    return SandboxOptions(True, read, write, v.as_boolean(v.as_text(fields["unix_sockets"])))


def _path(text: str) -> str:
    path = PurePosixPath(text)
    if path.parts[:1] not in (("/",), ("~",)) or ".." in path.parts or set(text) & set("*?[]"):
        raise ValueError(f"'{text}' is not a whole path; write one like ~/data or /srv/data")
    return str(path)


def _host(text: str) -> str:
    host = text.lower()
    found = HOST.fullmatch(host)
    if not found or int((found[4] or ":0")[1:]) > 65_535:
        raise ValueError(
            f"'{text}' is not a host; write one like example.com, *.example.com or localhost:5432"
        )
    if host in _THIS_MACHINE:
        raise ValueError(f"'{text}' would open every service on this machine; write {host}:PORT")
    return host


_FIELDS = {"read": v.TEXTS.schema, "write": v.TEXTS.schema, "unix_sockets": v.BOOLEAN.schema}

SANDBOX = v.Kind(
    _options, {"type": ["boolean", "object"], "properties": _FIELDS, "additionalProperties": False}
)
HOSTS = v.Kind(lambda entry: tuple(map(_host, v.TEXTS.read(entry))), v.TEXTS.schema)
