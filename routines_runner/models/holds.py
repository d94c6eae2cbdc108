"""A hold, and which runs it keeps back."""

import re
from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct

from routines_runner.models.runs import Reason, Run

MACHINE = "the machine"


class Hold(Struct, frozen=True):
    """A pause for a fault that is no routine's own.

    At `until` a usage limit ends, a login is tried again, and a machine is looked at again.
    """

    subject: str  # an engine, one of its models, the machine, or the folder of `project`
    reason: Reason
    message: str
    since: datetime
    until: datetime
    project: str | None = None  # set if only this project's disk is at fault


def model_subject(engine: str, model: str) -> str:
    return f"{engine} {model.lower()}"


def subjects(engine: str, *models: str | None) -> list[str]:
    """All that a run depends on. Each word of a model's name may be a family, such as `opus`."""
    names = [name for model in models if model for name in (model, *re.findall(r"\w+", model))]
    return [MACHINE, engine, *(model_subject(engine, name) for name in names)]


def subjects_of(run: Run) -> list[str]:
    """The model that an earlier attempt got counts too, as the routine may name none."""
    return subjects(run.engine, run.wanted_model, run.model)


def holds_on(
    holds: Mapping[str, Hold], project: str, depends_on: list[str], runs_on: str | None = None
) -> list[Hold]:
    """A worker has its own logins, but the gate and the log of its runs are on this machine."""
    depends_on = [MACHINE] if runs_on else depends_on
    return [h for h in holds.values() if h.subject in depends_on or h.project == project]
