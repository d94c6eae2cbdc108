"""Encrypt the piece of a text that is a secret, so that it can be put back for a run.

The key is in a file beside `secrets.env`. That of a keychain's secret is derived from the secret
too, so the disk alone never yields it. Equal pieces get equal seals, so that sealed texts can
be compared.
"""

import base64
import hmac
import os
from contextlib import suppress
from typing import TYPE_CHECKING

from routines_runner.system import known_secrets, locks, paths
from routines_runner.system.files import write_atomically
from routines_runner.system.redactor import Redactor

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

_WITH_FILE = "f"
_WITH_KEYCHAIN = "k"


def seal(piece: str) -> str:
    """Return the piece as a word that only `unseal` can read."""
    secret = _keychain_secret_in(piece)
    prefix = _WITH_KEYCHAIN if secret else _WITH_FILE
    encrypted = _cipher(secret).encrypt(piece.encode(errors="surrogatepass"), None)
    return prefix + base64.urlsafe_b64encode(encrypted).decode()


def _keychain_secret_in(piece: str) -> str:
    """Return the keychain's secret that the piece is a form of, or "" if there is none."""
    for secret in sorted(known_secrets.in_keychain()):
        if Redactor([secret]).spans(f"{piece}…"):  # the piece may have been cut short
            return secret
    return ""


def unseal(word: str) -> str | None:
    """Return the piece, or None if the word is forged, is another machine's or has lost its key."""
    from cryptography.exceptions import InvalidTag

    candidates = known_secrets.in_keychain() if needs_keychain(word) else {""}
    for secret in candidates:
        with suppress(InvalidTag, ValueError):
            piece = _cipher(secret).decrypt(base64.urlsafe_b64decode(word[1:]), None)
            return piece.decode(errors="surrogatepass")
    return None


def needs_keychain(word: str) -> bool:
    return word.startswith(_WITH_KEYCHAIN)


def _cipher(secret: str) -> "AESSIV":
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

    return AESSIV(hmac.digest(_key(), secret.encode(errors="surrogatepass"), "sha256"))


def _key() -> bytes:
    """Return the key in the file, which is made on first use."""
    file = paths.sealing_key_file()
    if not file.exists():
        with locks.locked(paths.state_folder() / "sealing.lock"):
            if not file.exists():
                file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_atomically(file, os.urandom(32).hex().encode(), mode=0o600, durable=True)
    return file.read_bytes().strip()
