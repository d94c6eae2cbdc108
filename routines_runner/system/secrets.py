"""Values that only the routines that name them receive: in `secrets.env`, or in the keychain."""

import io
import re
import shlex
from typing import TYPE_CHECKING

from routines_runner.errors import UsageError, command
from routines_runner.system import keychain, paths
from routines_runner.system.files import write_atomically

if TYPE_CHECKING:
    from dotenv.parser import Binding

VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# dotenv's own writer loses backslashes.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


def read_secrets() -> dict[str, str]:
    """Return the secrets in `secrets.env`. Raises if the file is unsafe or cannot be read."""
    return {line.key: line.value for line in _lines() if line.key and line.value is not None}


def values_to_hide() -> set[str]:
    """Return every value that can be made out in `secrets.env`, even in a faulty file."""
    try:
        text = paths.secrets_file().read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return set()
    return {line.value for line in _parse(text) if line.value}


def keychain_names() -> list[str]:
    """Return the names whose values come from the keychain. `secrets.env` wins over it."""
    names = keychain.names()
    if not names:
        return []
    return sorted(names - read_secrets().keys())


def secrets_by_name() -> dict[str, str]:
    """Return every secret that is set. The keychain is not asked: its values are placeholders."""
    return dict.fromkeys(keychain.names(), "in-the-keychain") | read_secrets()


def describe_unset(name: str) -> str:
    return f"the secret {name} is not set; run {command('secret', 'set', name)}"


def check_name(name: str) -> None:
    if not VARIABLE_NAME.fullmatch(name):
        raise UsageError(f"'{name}' cannot name a variable; use letters, digits and _")


def set_secret(name: str, value: str, *, in_keychain: bool = False) -> str | None:
    """Store a secret in one place and take it out of the other. Return a warning, if any."""
    check_name(name)
    if not value or re.search("[\0\ud800-\udfff]", value):
        raise UsageError("a secret must be text, and not empty")
    in_file = name in read_secrets()
    if in_keychain:
        keychain.store(name, value)
        if in_file:
            _replace_line(name, "")
        return None
    _replace_line(name, f'{name}="{value.translate(_ESCAPES)}"\n')
    if name not in keychain.names():
        return None
    return _remove_from_keychain(name) or "It was in the keychain; `--keychain` puts it back."


def remove_secret(name: str) -> str | None:
    """Remove a secret from wherever it is. Return a warning, if any."""
    if name not in secrets_by_name():
        raise UsageError(f"there is no secret '{name}'; `routines secret list` shows them")
    if name in read_secrets():
        _replace_line(name, "")
    if name in keychain.names():
        return _remove_from_keychain(name)
    return None


def _remove_from_keychain(name: str) -> str | None:
    try:
        keychain.remove(name)
    except keychain.KeychainError as error:
        return f"Its old value is unused, but still in the keychain ({error}); delete it by hand."
    return None


def _lines() -> list["Binding"]:
    file = paths.secrets_file()
    try:
        if file.stat().st_mode & 0o077:
            raise UsageError(
                f"other users can open {file}; run `chmod 600 {shlex.quote(str(file))}`"
            )
        text = file.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return []
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}") from error
    except UnicodeError as error:
        raise UsageError(f"{file} is not UTF-8 text; save it as UTF-8") from error
    lines = _parse(text)
    for line in lines:
        if line.error:
            raise UsageError(f'{file}:{_number_of(line)}: this cannot be read; write NAME="value"')
    return lines


def _parse(text: str) -> list["Binding"]:
    from dotenv.parser import parse_stream

    return list(parse_stream(io.StringIO(text)))


def _number_of(line: "Binding") -> int:
    """Return a line's number. dotenv gives that of the first blank line before it."""
    text = line.original.string
    blank_start = text.removesuffix(text.lstrip())
    return line.original.line + blank_start.count("\n")


def _replace_line(name: str, new_line: str) -> None:
    """Replace a secret's line. The others stay as a person wrote them, comments included."""
    kept = "".join(line.original.string for line in _lines() if line.key != name)
    if kept and not kept.endswith("\n"):
        kept += "\n"
    text = kept + new_line
    file = paths.secrets_file().resolve()
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(file, text.encode(), mode=0o600, durable=True)
