"""An item's id. It names a branch and is pushed to the team, so it holds no credential.

The id is what `for_each` printed. Only a credential in it gives way to `[redacted]`, and then a
hash of the whole follows. By that hash every machine knows the item, whichever secrets it has.
"""

import re
from collections.abc import Iterable

from routines_runner.system import known_secrets
from routines_runner.system.text import REDACTED, Redactor, hashed, is_a_word, is_no_chance

HASH_LENGTH = 12
_SHORT_HASH_LENGTH = 4  # as 0.2.0 wrote it
_WITH_HASH = re.compile(rf"(.*{re.escape(REDACTED)}.*) ([0-9a-f]{{12}}|[0-9a-f]{{4}})")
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
        is_given = bool(own.spans(secret)) and not is_a_word(secret)
        return REDACTED if is_given or is_no_chance(secret) else secret

    def id_for(text: str) -> str:
        shown = known.replace(_CREDENTIAL.sub(rf"\g<before>\g<key>{REDACTED}", text), stand_in)
        return text if shown == text else f"{shown} {hashed(text)[:HASH_LENGTH]}"

    return [id_for(text) for text in printed]


def hash_of(id: str) -> str:
    """Return what is the same for an item's id with and without its credential."""
    found = _WITH_HASH.fullmatch(id)
    if found and len(found[2]) == HASH_LENGTH:
        return found[2]
    return hashed(id)[:HASH_LENGTH]


class KnownIds:
    """The ids that items have already been given, here or by a teammate."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._by_hash: dict[str, list[re.Match[str]]] = {}
        for found in filter(None, map(_WITH_HASH.fullmatch, ids)):
            self._by_hash.setdefault(found[2][:_SHORT_HASH_LENGTH], []).append(found)

    def hidden_forms_of(self, printed: str) -> list[str]:
        """Return those that stand for this one, with a part of it hidden."""
        digest = hashed(printed)
        return [
            found[0]
            for found in self._by_hash.get(digest[:_SHORT_HASH_LENGTH], [])
            if digest.startswith(found[2]) and _fits(found[1], printed)
        ]


def _fits(shown: str, printed: str) -> bool:
    pattern = ".+".join(map(re.escape, shown.split(REDACTED)))
    return re.fullmatch(pattern, printed) is not None
