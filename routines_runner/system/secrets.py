"""Values that only the routines that name them receive: in `secrets.env`, or in the keychain."""

import io
import re
import shlex
from typing import TYPE_CHECKING

from routines_runner.errors import UsageError
from routines_runner.system import keychain, paths
from routines_runner.system.files import write_atomically

if TYPE_CHECKING:
    from dotenv.parser import Binding

VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def read_secrets() -> dict[str, str]:
    return {line.key: line.value for line in _lines() if line.key and line.value is not None}


def values_to_hide() -> set[str]:
    """All that can be made out in `secrets.env`, even if no run may use the file as it is."""
    try:
        text = paths.secrets_file().read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return set()
    from dotenv.parser import parse_stream

    return {line.value for line in parse_stream(io.StringIO(text)) if line.value}


def keychain_names() -> list[str]:
    """Of a name that is in both places, `secrets.env` counts."""
    names = keychain.names()
    return sorted(names - read_secrets().keys()) if names else []


def secrets_by_name() -> dict[str, str]:
    """Every secret that is set. The keychain is not asked, so its values are placeholders."""
    return dict.fromkeys(keychain.names(), "in-the-keychain") | read_secrets()


def check_name(name: str) -> None:
    if not VARIABLE_NAME.fullmatch(name):
        raise UsageError(f"'{name}' cannot name a variable; use letters, digits and _")


def set_secret(name: str, value: str, *, in_keychain: bool = False) -> str | None:
    """Store it in one place and take it out of the other. Returns a warning, if there is one."""
    check_name(name)
    if not value or re.search("[\0\ud800-\udfff]", value):
        raise UsageError("a secret must be text, and not empty")
    in_file = name in read_secrets()
    if in_keychain:
        keychain.store(name, value)
        if in_file:
            _replace(name, "")
        return None
    # dotenv's own writer loses backslashes.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
    _replace(name, f'{name}="{value.translate(escapes)}"\n')
    if name not in keychain.names():
        return None
    return _remove_from_keychain(name) or "It was in the keychain; `--keychain` puts it back."


def remove_secret(name: str) -> str | None:
    """Returns a warning, if there is one."""
    if name not in secrets_by_name():
        raise UsageError(f"there is no secret '{name}'; `routines secret list` shows them")
    if name in read_secrets():
        _replace(name, "")
    return _remove_from_keychain(name) if name in keychain.names() else None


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
    from dotenv.parser import parse_stream

    lines = list(parse_stream(io.StringIO(text)))
    if broken := next((line.original for line in lines if line.error), None):
        blank = broken.string.removesuffix(broken.string.lstrip()).count("\n")
        raise UsageError(f'{file}:{broken.line + blank}: this cannot be read; write NAME="value"')
    return lines


def _replace(name: str, new_line: str) -> None:
    """The other lines stay as a person wrote them, comments included."""
    kept = "".join(line.original.string for line in _lines() if line.key != name)
    text = (kept.removesuffix("\n") + "\n" if kept else "") + new_line
    file = paths.secrets_file().resolve()
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(file, text.encode(), mode=0o600, durable=True)
