"""A service's error as a person reads it. A CLI may pass on the whole JSON of the answer."""

import json

from routines_runner.errors import JSON_ERRORS


def in_words(message: str) -> str:
    """Return the message with the JSON in it, if any, replaced by the sentence that that holds."""
    before, brace, rest = message.partition("{")
    try:
        answer, end = json.JSONDecoder().raw_decode(brace + rest)
    except JSON_ERRORS:
        return message
    sentence = _sentence_in(answer)
    if not sentence:
        return message
    return f"{before}{sentence}{rest[end - 1 :]}"


def _sentence_in(answer: object) -> str | None:
    if isinstance(answer, str):
        return answer
    if isinstance(answer, dict):
        parts = (answer.get(key) for key in ("message", "detail", "error"))
        return next(filter(None, map(_sentence_in, parts)), None)
    return None
