"""`secrets.env`: values that only the routines that name them receive."""

import re

from routines_runner.errors import UsageError
from routines_runner.system import paths
from routines_runner.system.files import write_atomically

VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def read_secrets() -> dict[str, str]:
    file = paths.secrets_file()
    if not file.exists():
        return {}
    if file.stat().st_mode & 0o077:
        raise UsageError(f"other users can open {file}; run `chmod 600 {file}`")
    from dotenv import dotenv_values

    try:
        values = dotenv_values(file, interpolate=False, encoding="utf-8-sig")
    except UnicodeError as error:
        raise UsageError(f"{file} is not UTF-8 text; save it as UTF-8") from error
    return {name: value for name, value in values.items() if value is not None}


def set_secret(name: str, value: str) -> None:
    if not VARIABLE_NAME.fullmatch(name):
        raise UsageError(f"'{name}' cannot name a variable; use letters, digits and _")
    if not value or "\0" in value:
        raise UsageError("a secret must be text, and not empty")
    _write(read_secrets() | {name: value})


def remove_secret(name: str) -> None:
    secrets = read_secrets()
    if secrets.pop(name, None) is None:
        raise UsageError(f"there is no secret '{name}'; `routines secret list` shows them")
    _write(secrets)


def _write(secrets: dict[str, str]) -> None:
    # dotenv's own writer loses backslashes.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
    lines = (f'{name}="{value.translate(escapes)}"\n' for name, value in secrets.items())
    file = paths.secrets_file()
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(file, "".join(lines).encode(), mode=0o600, durable=True)
