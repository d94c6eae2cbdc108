"""Find the inbox entry that an id or a routine's name stands for."""

from collections.abc import Collection, Sequence

from routines_runner.errors import RoutinesError, UsageError
from routines_runner.kinds import kind_of
from routines_runner.models.entry_ids import has_a_part, run_id_in
from routines_runner.models.records import Review
from routines_runner.models.steps import not_in_the_inbox
from routines_runner.operations import actions, review, run_changes
from routines_runner.operations.verbs.base import Found
from routines_runner.proposals.branch import pending_proposals, refresh_proposals
from routines_runner.store.context import Context
from routines_runner.system.text import one_line
from routines_runner.team import team_of_routine
from routines_runner.views.entry_lookup import entries_of_run, proposal_with
from routines_runner.views.inbox import Entry, EntryKind, entries_of_routine, id_of
from routines_runner.views.lookup import (
    context_of,
    known_name,
    known_projects,
    routine_name,
    run_by_id,
)

_MOST_LISTED = 10
_TO_APPROVE = (EntryKind.APPROVAL, EntryKind.DRAFT)


def find(ctx: Context, given: str, item: str | None = None) -> Found:
    """Return the entry of this id, or else the only one of a run or a routine. Raise if unclear."""
    if home := _project_of(ctx, given):
        entries = entries_of_run(home, run_id_in(given))
        if entry := _by_id(given, entries, item):
            return Found(home, entry, is_by_own_id=entry.id == given)
        raise _gone(home, given)
    if has_a_part(given) and not known_name(ctx, given):
        raise _dealt_with(given)
    return _by_name(ctx, routine_name(ctx, given), item)


def find_by_own_id(ctx: Context, given: str, item: str | None = None) -> Found | None:
    """Return the entry of an id such as `5c1e0a77b2-p`. None for a run's id or a name."""
    if has_a_part(given) and _project_of(ctx, given):
        return find(ctx, given, item)
    return None


def find_to_approve(ctx: Context, given: str) -> Found:
    """Return the waiting run or the draft that is meant. Other entries are passed over."""
    home = _project_of(ctx, given)
    if home is None:
        name = routine_name(ctx, given)
        if entries := _among(entries_of_routine(ctx, name), _TO_APPROVE):
            return Found(ctx, _only(name, entries))
        raise not_in_the_inbox(f"nothing of {name} awaits approval", "{} lists what does")
    entries = _among(entries_of_run(home, run_id_in(given)), _TO_APPROVE)
    if entry := _by_id(given, entries, None):
        return Found(home, entry)
    if run := run_by_id(home, given):
        raise UsageError(f"{given} awaits no approval; its run is {run.verdict}")
    raise not_in_the_inbox(f"{given} awaits no approval", "{} lists what does")


def _project_of(ctx: Context, given: str) -> Context | None:
    """Return the project that an id belongs to. None if it is no id, such as a name."""
    if run := run_by_id(ctx, given):
        return context_of(ctx, run)
    if has_a_part(given):  # a proposal outlasts its run, and a teammate's may have none here
        for each in [ctx, *known_projects(ctx.store, ctx.settings)]:
            if entries_of_run(each, run_id_in(given)):
                return each
    return None


def _by_id(given: str, entries: Sequence[Entry], item: str | None) -> Entry | None:
    meant = [entry for entry in entries if entry.id == given]
    if not (meant or has_a_part(given)):
        meant = list(entries)
    if not meant:
        return None
    entry = _only(f"run {given}", meant)
    if item not in (None, entry.item):
        raise UsageError(f"{given} is not about the item '{item}'; leave out --item")
    return entry


def _by_name(ctx: Context, name: str, item: str | None) -> Found:
    """Return the routine's proposal or, if it has had none to review, its only entry."""
    known = [each for each in pending_proposals(ctx, name) if item in (None, each.item)]
    if len(known) != 1:  # a teammate may have made one, or a person merged some
        team_of_routine(ctx, name).sync(ctx)
        refresh_proposals(ctx, name)
    entries = entries_of_routine(ctx, name, item)
    proposals = _among(entries, [EntryKind.PROPOSAL])
    if proposals or known:  # if they have just gone, a draft must not be sent in their place
        entries = proposals
    if not entries:
        raise _nothing_waits(ctx, name, item)
    return Found(ctx, _only(name, entries), is_by_name=True)


def _among(entries: Sequence[Entry], kinds: Collection[EntryKind]) -> list[Entry]:
    return [entry for entry in entries if entry.about in kinds]


def _only(whose: str, entries: Sequence[Entry]) -> Entry:
    if len(entries) == 1:
        return entries[0]
    lines = [f"{whose} has {len(entries)} entries; give the id of one:"]
    lines += map(_describe, entries[:_MOST_LISTED])
    if len(entries) > _MOST_LISTED:
        lines.append("`routines inbox` lists them all.")
    raise UsageError("\n".join(lines))


def _describe(entry: Entry) -> str:
    item = f"[{entry.item}] " if entry.item else ""
    return f"  {entry.id}  {entry.kind}: {one_line(item + entry.summary, 60)}"


def _nothing_waits(ctx: Context, name: str, item: str | None) -> UsageError:
    cause = f"{name} has no pending proposal"
    if item:
        cause += f" for the item '{item}'"
    last = ctx.store.runs.last_to_answer(ctx.project.id, name, item)
    if last and any(entry.id == last.id for entry in entries_of_run(ctx, last.id)):
        return UsageError(f"{cause}; for the result of its last run, give that run's id, {last.id}")
    return not_in_the_inbox(cause, "{} lists what awaits you")


def _gone(ctx: Context, given: str) -> RoutinesError:
    """Say what has become of an entry that is not there, or raise that."""
    run = run_by_id(ctx, given)
    if run is None:
        return _dealt_with(given)
    kind_of(run).check_review(run)
    run_changes.require_ended(run)
    for message in ctx.store.messages.of_run(run.id):
        if message.is_meant_by(given):
            return actions.not_waiting(message)
    proposal = proposal_with(ctx, run)
    if proposal and given in (run.id, id_of(EntryKind.PROPOSAL, run.id)):
        if proposal.state is Review.PENDING:
            return review.outdated(proposal, run.id)
        return UsageError(f"the proposal of run {run.id} has been {proposal.state} already")
    if given == run.id:
        return UsageError(f"run {run.id} is {run.verdict}, and has left nothing to decide on")
    return _dealt_with(given)


def _dealt_with(given: str) -> UsageError:
    return not_in_the_inbox(f"{given} is not in the inbox", "{} lists what awaits you")
