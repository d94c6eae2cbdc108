"""Find out whether there is work, and complete the plan with what needs git or the network."""

from collections.abc import Sequence

from msgspec.structs import replace

from routines_runner.kinds import listings, sessions, situations
from routines_runner.kinds.base import RunKind
from routines_runner.kinds.memory import with_commits
from routines_runner.models.outcomes import Reason, skipped
from routines_runner.models.plan import CouldNotLook, PutOff, RunPlan, Stop
from routines_runner.models.runs import Item, Run
from routines_runner.run import gates
from routines_runner.run.folder import AttemptFolder
from routines_runner.scheduling import gate_faults
from routines_runner.scheduling.queue import room_in_queue
from routines_runner.store.context import Context
from routines_runner.supervisor.roles import Roles
from routines_runner.system import keychain
from routines_runner.system.hiding import require_revealable


def require_secrets(plan: RunPlan) -> None:
    """Put the run off if its text holds a secret that only the locked keychain can give back."""
    try:
        require_revealable(plan)
    except keychain.KeychainError as error:
        cause = f"the keychain, as its text holds a secret from there ({error})"
        raise PutOff(cause, keychain.RECHECK_SECONDS) from None


def find_work(ctx: Context, plan: RunPlan, folder: AttemptFolder, roles: Roles) -> RunPlan:
    """Pass `gate`, and take an item of `for_each`. Raises `Stop` if there is no work."""
    try:
        return _look_for_work(ctx, plan, folder, roles)
    except CouldNotLook:
        roles.team.hand_back(ctx, plan.run)
        raise


def _look_for_work(ctx: Context, plan: RunPlan, folder: AttemptFolder, roles: Roles) -> RunPlan:
    kind, team, executor = roles
    gate = _gate_to_ask(plan)
    for_each = plan.routine.for_each
    if gate or for_each:
        plan = _with_gate_commit(ctx, plan, kind)
    if gate:
        asked = listings.as_asked(ctx, plan)
        check = gates.ask_gate(asked, folder, executor.gate_environment(asked), gate)
        plan = _pass_gate(ctx, plan, check)
    if for_each:
        asked = listings.as_asked(ctx, plan)
        check = gates.ask_for_items(asked, folder, executor.gate_environment(asked), for_each)
        gate_faults.heed(ctx, plan, check)
        listed = gates.items_in(asked, check)
        plan = replace(plan, run=_take_item(ctx, asked, kind, team.undone(ctx, listed)))
    return plan


def complete(ctx: Context, plan: RunPlan, kind: RunKind) -> RunPlan:
    """Give the plan its folder, its start and its memory, and record them."""
    plan = sessions.choose_folder(ctx, plan)
    plan = kind.situate(ctx, plan)
    require_secrets(plan)  # now for its memory
    situations.record(ctx, plan)
    ctx.store.plans.put(plan)  # recovery needs the start, the item and what was cut
    return plan


def _gate_to_ask(plan: RunPlan) -> str | None:
    request = plan.run.request
    has_passed = request.gate_output is not None  # in an earlier attempt
    if request.force or has_passed:
        return None
    return plan.routine.gate


def _with_gate_commit(ctx: Context, plan: RunPlan, kind: RunKind) -> RunPlan:
    commit = plan.run.request.gate_commit or kind.gate_commit(plan)
    run = ctx.store.runs.update(plan.run, request=replace(plan.run.request, gate_commit=commit))
    return replace(plan, run=run, memory=with_commits(ctx, plan.memory, run, commit))


def _pass_gate(ctx: Context, plan: RunPlan, check: gates.Check) -> RunPlan:
    gate_faults.heed(ctx, plan, check)
    passed = gates.pass_gate(plan, check)
    run = ctx.store.runs.update(plan.run, request=passed.request, diagnostics=passed.diagnostics)
    return replace(plan, run=run)


def _take_item(ctx: Context, asked: RunPlan, kind: RunKind, listed: Sequence[Item]) -> Run:
    with ctx.store.transaction():
        room = room_in_queue(ctx, asked.run.routine)
        asked = replace(asked, run=ctx.store.runs.fresh(asked.run))
        run = kind.take_item(ctx, asked, listed, room)
    if run is None:
        raise Stop(skipped(Reason.GATE, "No work: `for_each` listed no new item."))
    return run
