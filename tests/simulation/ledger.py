"""What the routines' commands have really done, in their own words. `job.sh` writes it."""

import msgspec


class Job(msgspec.Struct, array_like=True, frozen=True):
    """One execution of a routine's command or agent."""

    clone: str
    routine: str
    run: str
    token: str  # names its answer, and the file that it adds
    trigger: str
    due_at: str
    item: str
    item_length: int
    gate_lines: int
    broken_gate_lines: int
    changed: str
    cost: float
    ending: str
    label: str  # of the action that it asks for, if any
    text: str  # of that request, or "withdrawn"

    @property
    def letter(self):
        return self.routine[0]

    @property
    def is_try(self):
        return self.trigger == "try"


class Listing(msgspec.Struct, array_like=True, frozen=True):
    """One item that a `for_each` command has printed."""

    clone: str
    routine: str
    run: str
    item: str


class Deed(msgspec.Struct, array_like=True, frozen=True):
    """One mail that has been sent, or one run that an action has queued."""

    clone: str
    label: str
    text: str


def read(file, entry_type):
    rows = (line.removesuffix("|").split("|") for line in file.read_text().splitlines())
    return [msgspec.convert(row, entry_type, strict=False) for row in rows]
