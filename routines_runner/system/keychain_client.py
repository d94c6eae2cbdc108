"""Make one request to the keychain: JSON on stdin and stdout, or an error on stderr."""

import os
import sys
from contextlib import closing, suppress
from pathlib import Path

import keyring
import msgspec
from keyring.backend import KeyringBackend
from keyring.backends import SecretService, chainer
from keyring.errors import PasswordDeleteError

from routines_runner.system.keychain import KeychainError, Request

_BUS = "DBUS_SESSION_BUS_ADDRESS"


def answer(request: Request) -> dict[str, str]:
    backend = _open()
    for name, value in request.write.items():
        if value is not None:
            backend.set_password(request.service, name, value)
        else:
            with suppress(PasswordDeleteError):  # someone has deleted it by hand
                backend.delete_password(request.service, name)
    values = {name: backend.get_password(request.service, name) for name in request.read}
    return {name: value for name, value in values.items() if value is not None}


def _open() -> KeyringBackend:
    """Return the system's keychain. Raises if there is none, or it is locked."""
    # Cron and some services do not say where the user's bus is.
    folder = os.environ.get("XDG_RUNTIME_DIR")
    if folder and Path(folder, "bus").is_socket():
        os.environ.setdefault(_BUS, f"unix:path={folder}/bus")
    backend = keyring.get_keyring()
    if isinstance(backend, chainer.ChainerBackend):
        backend = backend.backends[0]
    if backend.priority < 1:  # these fail, drop the value, or keep it in a plain file
        raise KeychainError(
            "no keychain can be reached; log in to a desktop that has one, "
            "or store the secret without `--keychain`"
        )
    if isinstance(backend, SecretService.Keyring):
        _require_unlocked()
    return backend


def _require_unlocked() -> None:
    """Raise if the keychain is locked, where `keyring` would prompt and wait for ever."""
    import secretstorage  # which only Linux has

    with closing(secretstorage.dbus_init()) as bus:
        try:
            is_locked = secretstorage.Collection(bus).is_locked()
        except secretstorage.ItemNotFoundException:
            fix = "create one in your desktop's password manager"
            raise KeychainError(f"the keychain has no default keyring; {fix}") from None
    if is_locked:
        raise KeychainError("the keychain is locked; unlock it")


def main() -> None:
    try:
        request = msgspec.json.decode(sys.stdin.buffer.read(), type=Request)
        values = answer(request)
    except KeychainError as error:
        sys.exit(str(error))
    except Exception as error:  # each backend has errors of its own
        cause = " ".join(str(error).split())
        sys.exit(f"the keychain failed ({type(error).__name__}: {cause})")
    sys.stdout.buffer.write(msgspec.json.encode(values))


if __name__ == "__main__":
    main()
