"""The value of `until`."""

import re
from contextlib import suppress
from datetime import date

from routines_runner.definition.document import Entry
from routines_runner.definition.values import Kind, as_text

_DAY = r"(2\d{3})-(\d\d?)-(\d\d?)"


def _read(entry: Entry) -> date:
    text = as_text(entry.data)
    with suppress(ValueError):
        if found := re.fullmatch(_DAY, text):
            return date(*map(int, found.groups()))
    raise ValueError(f"'{text}' is not a day; write its year, month and day, like 2027-03-01")


DAY = Kind(_read, {"type": "string", "pattern": f"^{_DAY}$"})
