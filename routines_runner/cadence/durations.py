"""Lengths of time, as people write them: `90s`, `15min`, `1h30m`, `4 hours`."""

import re

_SPELLINGS = {
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hrs hour hours",
    86400: "d day days",
    604800: "w week weeks",
}
_SECONDS = {word: seconds for seconds, words in _SPELLINGS.items() for word in words.split()}
_PART = re.compile(r"(\d{1,12}(?:\.\d+)?)\s*([a-z]+)\s*")
_LONGEST = 3650 * 86400


def looks_like_duration(text: str) -> bool:
    text = text.strip().lower()
    units = [unit for _, unit in _PART.findall(text)]
    return bool(units) and not _PART.sub("", text) and all(unit in _SECONDS for unit in units)


def parse_duration(text: str) -> float:
    """In seconds."""
    text = text.strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        raise ValueError(f"'{text}' has no unit; write {text}s, {text}m, {text}h or {text}d")
    if not looks_like_duration(text):
        raise ValueError(f"'{text}' is not a length of time; write one like 90s, 15m, 2h or 1d")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text))
    if seconds > _LONGEST:
        raise ValueError(f"'{text}' is too long; the most is 3650d")
    return seconds


def format_duration(seconds: float) -> str:
    """The two largest units, such as `1h 30m`."""
    if seconds < 10:
        return f"{round(seconds, 1 if seconds >= 0.1 else 2):g}s"
    left, parts = round(seconds), list[str]()
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(parts[:2]).strip()
