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
    """Return the length in seconds, or raise ValueError."""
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
    """Return the largest unit and the next, such as `1h 30m`."""
    if seconds < 10:
        digits = 1 if seconds >= 0.1 else 2
        return f"{round(seconds, digits):g}s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (seconds, "s")]
    largest = next(index for index, (count, _) in enumerate(parts) if count)
    return " ".join(f"{count}{unit}" for count, unit in parts[largest : largest + 2] if count)
