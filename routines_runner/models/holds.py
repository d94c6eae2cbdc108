"""A hold, and which runs it keeps back."""

import re
from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct

from routines_runner.models.outcomes import Reason
from routines_runner.models.runs import Run
from routines_runner.models.steps import Action, Line, Step
from routines_runner.system import clock

MACHINE = "the machine"
_PROJECT = re.compile(r" @[0-9a-f]+(?=\))")  # in a subject that is one project's
_CAUSES = {
    Reason.USAGE_LIMIT: "{} was at its usage limit",
    Reason.AUTH: "the login or account of {} had failed",
    Reason.KEYCHAIN: "{} was in a locked keychain",
}


class Hold(Struct, frozen=True):
    """A pause for a fault that is no routine's own.

    At `until` a usage limit ends, a login is tried again, and a machine is looked at again.
    One for the keychain lasts until the daemon finds that open.
    """

    subject: str  # an engine, its model or login, a secret, the machine, or the folder of `project`
    reason: Reason
    message: str
    since: datetime
    until: datetime
    project: str | None = None  # set if only this project's disk is at fault

    @property
    def name(self) -> str:
        """The subject, as a person is told it."""
        return _PROJECT.sub("", self.subject)

    @property
    def cause(self) -> str:
        """Why a run went elsewhere."""
        return _CAUSES.get(self.reason, "{} was held").format(self.name)

    @property
    def situation(self) -> str:
        """What is held, and what mends that."""
        if self.reason is Reason.AUTH:
            return f"{self.name} is held. {self.message}"
        if self.reason is Reason.KEYCHAIN:
            return f"Runs that need {self.name} wait, and go on by themselves. {self.message}"
        if self.reason is Reason.MACHINE:
            return f"Runs wait, and go on by themselves once this is fixed. {self.message}"
        until = clock.stamp(self.until)
        return f"{self.name} is at its usage limit until {until}; queued runs start then."


def about_hold(hold: Hold) -> Line:
    """Return the hold's situation, with the step that lifts it if a person may need that."""
    if hold.reason in (Reason.KEYCHAIN, Reason.MACHINE):
        return hold.situation
    advice = "Then run {}" if hold.reason is Reason.AUTH else "To start them now, run {}"
    return Step(hold.situation.removesuffix("."), advice, Action.LIFT_HOLD)


def describe_hold(hold: Hold) -> str:
    return str(about_hold(hold))


def model_subject(account: str, model: str) -> str:
    return f"{account} {model.lower()}"


def provider_of(model: str) -> str | None:
    """Return a name for all models of its provider, such as `openai/*`, if it names one."""
    provider, slash, _ = model.partition("/")
    return f"{provider}/*" if slash else None


def default_model(run: Run) -> str:
    """Return a name for the model that the run gets by naming none. Its project may set that."""
    return f"(its default model @{run.project})"


def account_of(run: Run, engine: str) -> str:
    """Return the subject for the account that the run has on that engine."""
    if engine in run.own_logins:
        return f"{engine} (the login of {run.routine} @{run.project})"
    return engine


def secret_subject(name: str) -> str:
    return f"the secret {name}"


def login_subject(engine: str) -> str:
    """Return the subject of a hold on a login that is in the keychain."""
    return f"the login of {engine}"


def subjects(run: Run, engine: str, wanted: str | None, got: str | None) -> list[str]:
    """Return the subjects that stand for the run's account, and for these models on it.

    Each word of a model's name counts, as it may be a family, such as `opus`.
    """
    account = account_of(run, engine)
    found = [account]
    if wanted is None:
        found.append(model_subject(account, default_model(run)))
    for model in filter(None, (wanted, got)):
        found.append(model_subject(account, model))
        if provider := provider_of(model):
            found.append(model_subject(account, provider))
        found += [model_subject(account, word) for word in re.findall(r"\w+", model)]
    return found


def subjects_of(run: Run) -> list[str]:
    """Return the subjects that the run depends on.

    The model that an earlier attempt got counts too, as the routine may name none.
    """
    return [
        MACHINE,
        login_subject(run.engine),
        *map(secret_subject, run.secrets),
        *subjects(run, run.engine, run.wanted_model, run.model),
    ]


def holds_on(holds: Mapping[str, Hold], project: str, depends_on: list[str]) -> list[Hold]:
    """Return the holds on the project, and those on any of the subjects."""
    return [h for h in holds.values() if h.subject in depends_on or h.project == project]
