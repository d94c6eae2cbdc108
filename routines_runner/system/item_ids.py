"""An item's id. It names a branch and is pushed to the team, so it holds no credential.

The id is what `for_each` printed. Only a credential in it gives way to `[redacted]`, and then a
hash of the whole follows. By that hash every machine knows the item, whichever secrets it has.
"""

import re
from collections.abc import Iterable

from routines_runner.system import known_secrets
from routines_runner.system.redactor import REDACTED, Redactor, is_no_chance
from routines_runner.system.text import hashed

HASH_LENGTH = 12
_SHORT_HASH_LENGTH = 4  # as 0.2.0 wrote it
_LONGEST_SHORT_WORD = 7
_WITH_HASH = re.compile(
    rf"(?P<shown>.*{re.escape(REDACTED)}.*) (?P<hash>[0-9a-f]{{12}}|[0-9a-f]{{4}})"
)
# What is a credential by its looks, also on a machine that has not stored it.
_CREDENTIAL = re.compile(
    r"(?P<before>://[^\s/:@]*:)[^\s/@]+(?=@)"
    r"|(?P<key>[?&](?i:\w*token|api_?key|\w*secret|password|sig|[\w-]*signature)=)[^\s&#]{8,}"
    r"|(?<![A-Za-z0-9])(?:gh[pousr]_|github_pat_|glpat-|npm_|sk-ant-|sk-proj-|[sr]k_live_|xox[abp]-)"
    r"(?=[\w-]*[A-Z0-9])[\w-]{20,}"
)


def ids_for(printed: Iterable[str], own_secrets: Iterable[str] = ()) -> list[str]:
    """Return the ids of new items. `own_secrets` are the values of those that the routine lists."""
    own = Redactor(own_secrets)
    known = known_secrets.redactor()

    def stand_in(secret: str) -> str:
        is_given = bool(own.spans(secret)) and not _is_a_short_word(secret)
        if is_given or is_no_chance(secret):
            return REDACTED
        return secret

    def id_for(text: str) -> str:
        shown = _CREDENTIAL.sub(rf"\g<before>\g<key>{REDACTED}", text)
        shown = known.replace(shown, stand_in)
        if shown == text:
            return text
        return f"{shown} {hashed(text)[:HASH_LENGTH]}"

    return [id_for(text) for text in printed]


def _is_a_short_word(secret: str) -> bool:
    """Return whether an id may hold a secret of its own routine by chance, as with `admin`.

    This is stricter than `is_a_word`, since the routine was given the secret and may print it.
    """
    return secret.isalpha() and len(secret) <= _LONGEST_SHORT_WORD


def hash_of(id: str) -> str:
    """Return an item's hash, which is the same for its id with and without the credential."""
    found = _WITH_HASH.fullmatch(id)
    if found and len(found["hash"]) == HASH_LENGTH:
        return found["hash"]
    return hashed(id)[:HASH_LENGTH]


class KnownIds:
    """The ids that items have already been given, here or by a teammate."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._by_hash: dict[str, list[re.Match[str]]] = {}
        for id in ids:
            if found := _WITH_HASH.fullmatch(id):
                short_hash = found["hash"][:_SHORT_HASH_LENGTH]
                self._by_hash.setdefault(short_hash, []).append(found)

    def hidden_forms_of(self, printed: str) -> list[str]:
        """Return the known ids that stand for this printed one, with a part of it hidden."""
        digest = hashed(printed)
        return [
            found[0]
            for found in self._by_hash.get(digest[:_SHORT_HASH_LENGTH], [])
            if digest.startswith(found["hash"]) and _fits(found["shown"], printed)
        ]


def _fits(shown: str, printed: str) -> bool:
    """Return whether hiding some parts of `printed` could give `shown`."""
    pattern = ".+".join(map(re.escape, shown.split(REDACTED)))
    return re.fullmatch(pattern, printed) is not None
