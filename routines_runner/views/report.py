"""An operation's result as data. Its sentences are written once, and each front end shows them."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from msgspec import Struct

from routines_runner.models.steps import Action, Line, Step, StepError

__all__ = ["Action", "Facts", "Line", "Report", "Step", "StepError"]

Result = TypeVar("Result", covariant=True)
Facts = dict[str, list[Line]]  # the lines under each label


class Report(Struct, Generic[Result], frozen=True):
    result: Result
    lines: Sequence[Line] = ()
    facts: Facts = {}
    warnings: Sequence[Line] = ()
    failed: bool = False  # something was done, but not all that was asked for

    @property
    def steps(self) -> list[Step]:
        lines = list(self.lines)
        for labelled in self.facts.values():
            lines += labelled
        lines += self.warnings
        return [line for line in lines if isinstance(line, Step)]

    def as_text(self, word: Callable[[Step], str]) -> str:
        """Return all that it says, with each step as `word` puts it."""

        def text(line: Line) -> str:
            return word(line) if isinstance(line, Step) else line

        texts = [text(line) for line in self.lines]
        for label, lines in self.facts.items():
            texts.append(f"{label}: {' '.join(map(text, lines))}")
        texts += map(text, self.warnings)
        return "\n".join(texts)
