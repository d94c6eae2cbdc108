"""Record what a routine may do, and tell when its file needs a new `enable`."""

from itertools import compress
from operator import attrgetter, ne

from msgspec.structs import replace

from routines_runner.cadence.model import Cadence
from routines_runner.definition.keys import KEYS
from routines_runner.definition.sharing import fixed_terms
from routines_runner.definition.widening import Rule
from routines_runner.models.grant import Grant
from routines_runner.models.routine import Routine, Triggers

_RULES = {name: key.widens for name, key in KEYS.items() if isinstance(key.widens, Rule)}
_BLANK = Routine(name="", body="", digest="", triggers=Triggers(Cadence("", "")), engine="")
_DEFAULTS = {key: rule.recorded(getattr(_BLANK, key)) for key, rule in _RULES.items()}
_values_of = attrgetter(*_RULES)
_UNSET = _values_of(_BLANK)


def _asked_for(routine: Routine) -> dict[str, object]:
    """As a grant records it. Most keys are left alone, and this is asked of every routine."""
    keys = compress(_RULES, map(ne, _values_of(routine), _UNSET))
    asked = {key: _RULES[key].recorded(getattr(routine, key)) for key in keys}
    return {key: value for key, value in asked.items() if value != _DEFAULTS[key]}


def grant_for(routine: Routine, *, pin: bool = False) -> Grant:
    return Grant(
        _asked_for(routine),
        terms=fixed_terms(routine),
        digest=routine.digest,
        pin=routine.digest if pin else None,
        personal=routine.personal,
    )


def with_defaults(grant: Grant) -> dict[str, object]:
    """The value of every key that can widen a routine."""
    return {key: grant.values.get(key, default) for key, default in _DEFAULTS.items()}


def excess(grant: Grant, routine: Routine) -> list[str]:
    """Each way in which the routine now goes beyond the grant."""
    more = [] if grant.values == _asked_for(routine) else _wider_keys(grant, routine)
    if grant.values.get("follow") and routine.follow:
        changed = {words for words, _ in grant.terms.items() ^ fixed_terms(routine).items()}
        more += (f"{words} changes" for words in sorted(changed))
    more += filter(None, [_other_file(grant, routine), _agent_edit(grant, routine)])
    if not more and grant.pin not in (None, routine.digest):
        return ["the file was edited, and it is pinned"]
    return more


def _wider_keys(grant: Grant, routine: Routine) -> list[str]:
    old, new = with_defaults(grant), with_defaults(grant_for(routine))
    differing = (key for key in _RULES if old[key] != new[key] and key not in grant.unrecorded)
    return [words for key in differing if (words := _RULES[key].more(key, old[key], new[key]))]


def complaint(grant: Grant, routine: Routine) -> str | None:
    """Say why the routine needs a new `enable`, or return None if it does not."""
    if not (more := excess(grant, routine)):
        return None
    if more == [edited := _agent_edit(grant, routine)]:
        return f"an agent may have edited the file: {edited}"
    return f"the file has changes that you have not approved ({'; '.join(more)})"


def _other_file(grant: Grant, routine: Routine) -> str | None:
    """Consent to one file does not pass to another that takes its name."""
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


def completed(grant: Grant, routine: Routine) -> Grant:
    """The grant, with the routine's present values for the keys that it has no record of."""
    present = {k: v for k, v in grant_for(routine).values.items() if k in grant.unrecorded}
    return replace(grant, values=grant.values | present, unrecorded=())
