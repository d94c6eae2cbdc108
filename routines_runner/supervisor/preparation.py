"""Find out whether there is work, and complete the plan with what needs git or the network."""

from collections.abc import Sequence

from msgspec.structs import replace

from routines_runner.executors.base import Executor
from routines_runner.kinds import listings, sessions, situations
from routines_runner.kinds.base import RunKind
from routines_runner.kinds.memory import with_commits
from routines_runner.models.outcomes import Reason, skipped
from routines_runner.models.plan import PutOff, RunPlan, Stop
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


def rehearse_failing_checks(
    ctx: Context, plan: RunPlan, folder: AttemptFolder, roles: Roles
) -> None:
    """Try `gate` and `for_each` before the claim, if one of them is known to fail here.

    Raises `Stop` unless both answer, which leaves the run to a member whose machine is sound.
    The answers are not kept, since the claim may bring news of a later success.
    """
    kind, team, executor = roles
    is_at_stake = kind.looks_for_work(plan.run) and team.others_would_take(plan.run)
    if not (is_at_stake and gate_faults.is_shut_by_a_fault(ctx, plan)):
        return
    plan = replace(plan, memory=with_commits(ctx, plan.memory, plan.run, kind.gate_commit(plan)))
    asked = listings.as_asked(ctx, plan)
    if gate := _gate_to_ask(plan):
        asked = replace(asked, run=_pass_gate(ctx, asked, folder, executor, gate))
    if for_each := plan.routine.for_each:
        _list_items(ctx, asked, folder, executor, for_each)


def find_work(ctx: Context, plan: RunPlan, folder: AttemptFolder, roles: Roles) -> RunPlan:
    """Pass `gate`, and take an item of `for_each`. Raises `Stop` if there is no work."""
    kind, team, executor = roles
    gate = _gate_to_ask(plan)
    for_each = plan.routine.for_each
    if gate or for_each:
        plan = _with_gate_commit(ctx, plan, kind)
    if gate:
        passed = _pass_gate(ctx, listings.as_asked(ctx, plan), folder, executor, gate)
        plan = _with_gate_output(ctx, plan, passed)
    if for_each:
        asked = listings.as_asked(ctx, plan)
        listed = _list_items(ctx, asked, folder, executor, for_each)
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


def _pass_gate(
    ctx: Context, asked: RunPlan, folder: AttemptFolder, executor: Executor, gate: str
) -> Run:
    check = gates.ask_gate(asked, folder, executor.gate_environment(asked), gate)
    gate_faults.heed(ctx, asked, check)
    return gates.pass_gate(asked, check)


def _with_gate_output(ctx: Context, plan: RunPlan, passed: Run) -> RunPlan:
    run = ctx.store.runs.update(plan.run, request=passed.request, diagnostics=passed.diagnostics)
    return replace(plan, run=run)


def _list_items(
    ctx: Context, asked: RunPlan, folder: AttemptFolder, executor: Executor, for_each: str
) -> list[Item]:
    check = gates.ask_for_items(asked, folder, executor.gate_environment(asked), for_each)
    gate_faults.heed(ctx, asked, check)
    return gates.items_in(asked, check)


def _take_item(ctx: Context, asked: RunPlan, kind: RunKind, listed: Sequence[Item]) -> Run:
    with ctx.store.transaction():
        room = room_in_queue(ctx, asked.run.routine)
        asked = replace(asked, run=ctx.store.runs.fresh(asked.run))
        run = kind.take_item(ctx, asked, listed, room)
    if run is None:
        raise Stop(skipped(Reason.GATE, "No work: `for_each` listed no new item."))
    return run
