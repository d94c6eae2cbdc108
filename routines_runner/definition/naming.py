"""Which names a person may give to a routine."""

from routines_runner.definition.sources import is_routine
from routines_runner.errors import UsageError
from routines_runner.system.text import one_line

_LONGEST_NAME = 200  # in bytes; it is also the name of a folder of logs


def path_for(name: str) -> str:
    """Its file, relative to the routines folder."""
    path = f"{name.removesuffix('.md')}.md"
    parts = path.removesuffix(".md").split("/")
    plain = all(part and part == one_line(part) and part[0] != "-" for part in parts)
    if not (plain and is_routine(path) and len(path.encode(errors="replace")) <= _LONGEST_NAME):
        raise UsageError(
            f"'{one_line(name, 60)}' cannot name a routine; use a short name such as "
            "nightly-review, not README and not starting with -, _ or ."
        )
    return path
