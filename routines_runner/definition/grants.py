"""Record what a routine may do, and tell when its file needs a new `enable`."""

from collections.abc import Iterator

from msgspec.structs import replace

from routines_runner.cadence.model import Cadence
from routines_runner.cadence.words import brief
from routines_runner.definition.keys import KEYS
from routines_runner.definition.sharing import fixed_terms
from routines_runner.definition.widening import Rule
from routines_runner.models.grant import Grant
from routines_runner.models.routine import Routine, Triggers
from routines_runner.models.steps import Action, Step
from routines_runner.models.switch import Switch

_RULES = {name: key.widens for name, key in KEYS.items() if isinstance(key.widens, Rule)}
_BLANK = Routine(name="", body="", digest="", triggers=Triggers(Cadence("", "")), engine="")
_UNSET = {key: getattr(_BLANK, key) for key in _RULES}
_DEFAULTS = {key: rule.recorded(_UNSET[key]) for key, rule in _RULES.items()}


def _asked_for(routine: Routine) -> dict[str, object]:
    """Return the keys that can widen the routine and are not at their defaults, fit for JSON."""
    asked = {}
    for key, unset in _UNSET.items():
        value = getattr(routine, key)
        if value == unset:
            continue
        recorded = _RULES[key].recorded(value)
        if recorded != _DEFAULTS[key]:
            asked[key] = recorded
    return asked


def grant_for(routine: Routine, *, pin: bool = False) -> Grant:
    return Grant(
        _asked_for(routine),
        terms=fixed_terms(routine),
        digest=routine.digest,
        pin=routine.digest if pin else None,
        personal=routine.personal,
    )


def with_defaults(grant: Grant) -> dict[str, object]:
    """Return the granted value of every key that can widen a routine."""
    return {key: grant.values.get(key, default) for key, default in _DEFAULTS.items()}


def completed(grant: Grant, routine: Routine) -> Grant:
    """Return the grant, with the routine's present values for the keys that it has no record of."""
    asked = _asked_for(routine)
    present = {key: value for key, value in asked.items() if key in grant.unrecorded}
    return replace(grant, values=grant.values | present, unrecorded=())


def complaint(grant: Grant, routine: Routine) -> str | None:
    """Say why the routine needs a new `enable`, or return None if it does not."""
    more = excess(grant, routine)
    if not more:
        return None
    edit = _agent_edit(grant, routine)
    if more == [edit]:
        return f"an agent may have edited the file: {edit}"
    return f"the file has changes that you have not approved ({'; '.join(more)})"


def excess(grant: Grant, routine: Routine) -> list[str]:
    """List each way in which the routine now goes beyond the grant."""
    more = [*_wider_keys(grant, routine), *_changed_terms(grant, routine)]
    if other_file := _other_file(grant, routine):
        more.append(other_file)
    if edit := _agent_edit(grant, routine):
        more.append(edit)
    if not more and grant.pin not in (None, routine.digest):
        return ["the file was edited, and it is pinned"]
    return more


def _wider_keys(grant: Grant, routine: Routine) -> Iterator[str]:
    asked = _asked_for(routine)
    if asked == grant.values:
        return
    for key, old in with_defaults(grant).items():
        new = asked.get(key, _DEFAULTS[key])
        if old == new or key in grant.unrecorded:
            continue
        if words := _RULES[key].more(key, old, new):
            yield words


def _changed_terms(grant: Grant, routine: Routine) -> list[str]:
    """List what a push has changed that each follower of the remote must agree to."""
    if not (grant.values.get("follow") and routine.follow):
        return []
    changed = {term for term, _ in grant.terms.items() ^ fixed_terms(routine).items()}
    return [f"{term} changes" for term in sorted(changed)]


def about_excess(switch: Switch, routine: Routine) -> Step | None:
    """Say how the routine goes beyond its switch's grant, and how to agree to that."""
    problem = complaint(switch.allowed, routine)
    if problem is None:
        return None
    return switch.enabling(problem, "if you agree, run {}")


def describe_excess(switch: Switch, routine: Routine) -> str | None:
    step = about_excess(switch, routine)
    return step.clause if step else None


def describe_drift(switch: Switch, routine: Routine) -> str | None:
    step = about_drift(switch, routine)
    return step.clause if step else None


def about_drift(switch: Switch, routine: Routine) -> Step | None:
    """Say so if the file's cadence or triggers have changed since `enable`."""
    if routine.triggers == switch.declared:
        return None
    written = brief(routine.triggers.cadence)
    armed = brief(switch.armed.cadence)
    if written == armed:
        what = "its triggers changed"
    else:
        what = f"the file now says {written}, but it was enabled with {armed}"
    if routine.triggers.is_on_demand(has_token=switch.armed.api):
        return Step(what, "run {} to apply that", Action.DISABLE, name=switch.routine)
    return switch.enabling(what, "run {} to apply that", same_cadence=False)


def _other_file(grant: Grant, routine: Routine) -> str | None:
    """Say so if another file has taken the routine's name, since consent does not pass to it."""
    if grant.personal == routine.personal:
        return None
    if grant.personal:
        return "the project's own file has taken the place of your personal one"
    return "your personal file has taken the place of the project's own"


def _agent_edit(grant: Grant, routine: Routine) -> str | None:
    edit = grant.agent_edit
    if edit and routine.digest not in (edit.earlier_digest, grant.digest):
        return f"it changed during run {edit.run} of {edit.routine}, whose agent could edit it"
    return None
