"""What a manual run would be started with. Of its commands, only `for_each` is run."""

import shlex

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.engines import ENGINES
from routines_runner.errors import RoutinesError
from routines_runner.kinds import items
from routines_runner.memory import recall, with_commits
from routines_runner.models.plan import RunPlan, Stop
from routines_runner.models.records import ItemState
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Item, Request
from routines_runner.models.triggers import Trigger
from routines_runner.models.work import Start, Work
from routines_runner.proposals.base import base_of
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.proposals.gate_commit import commit_for_gate
from routines_runner.repo import branches
from routines_runner.run import gates, prompt, workspace
from routines_runner.run.folder import AttemptFolder
from routines_runner.scheduling.claim import plan_for
from routines_runner.scheduling.queue import new_run
from routines_runner.store.context import Context
from routines_runner.system import processes
from routines_runner.system.hiding import hidden
from routines_runner.team.onlooker import refuse_unseen_file

_ANY_ITEM = Item("item", "(the item)")


class ListedItem(Struct, frozen=True):
    id: str
    state: ItemState  # an open one would get a run


class DryRun(Struct, frozen=True, omit_defaults=True):
    directory: str
    command_line: str
    prompt: str
    items: list[ListedItem] | None = None
    item: str | None = None  # the one that the prompt is for
    items_error: str | None = None


def dry_run_of(ctx: Context, routine: Routine, request: Request) -> DryRun:
    run = new_run(ctx, routine.name, Trigger.MANUAL, "", ctx.now, request)
    plan = plan_for(ctx, replace(run, attempts=1), routine)
    if not routine.for_each:
        return _describe(ctx, plan, None)
    try:
        refuse_unseen_file(ctx, plan)
        with processes.leaving_nothing(run.mark):
            listed = gates.list_items(
                _with_commits(ctx, plan), AttemptFolder(run), routine.for_each
            )
    except (Stop, RoutinesError) as error:
        return replace(_describe(ctx, plan, _ANY_ITEM), items_error=str(error))
    states = items.states_of(ctx, run, listed)
    first = next((item for item, state in states.items() if state is ItemState.OPEN), None)
    shown = _describe(ctx, plan, first or _ANY_ITEM)
    return replace(
        shown,
        items=[ListedItem(item.id, state) for item, state in states.items()],
        item=first.id if first else None,
    )


def _with_commits(ctx: Context, plan: RunPlan) -> RunPlan:
    commit = commit_for_gate(replace(plan, routine=replace(plan.routine, fetch=False)))
    return replace(plan, memory=with_commits(ctx, plan.memory, plan.run, commit))


def _describe(ctx: Context, plan: RunPlan, item: Item | None) -> DryRun:
    routine, root = plan.routine, ctx.project.root
    request = replace(plan.run.request, item=item)
    if routine.gate and not request.force:
        request = replace(request, gate_output="(the gate's output)")
    plan, pending, conflict = replace(plan, run=replace(plan.run, request=request)), None, False
    if routine.worktree:
        start = _start(ctx, plan)
        plan, root = replace(plan, start=start), workspace.worktree_of(plan).root
        work = Work(start, start.carried or start.base_commit, continued=bool(start.carried))
        pending = workspace.describe_pending(plan, work)
        conflict = bool(start.proposal_tip) and not work.continued
    plan, engine = replace(plan, memory=recall(ctx, plan)), ENGINES[routine.engine]
    argv = [
        engine.find(ctx.settings, None) or engine.name,
        *engine.invocation(plan, root).arguments,
    ]
    text = hidden(prompt.compose(plan, pending, conflict))  # as the log has it
    return DryRun(str(root / routine.cwd), shlex.join(argv), text)


def _start(ctx: Context, plan: RunPlan) -> Start:
    """Unlike a real run's, it fetches nothing and moves no branch."""
    project, run = ctx.project, plan.run
    base = base_of(project, plan.routine)
    start = Start(base, branches.resolve_base(project, base) or "HEAD")
    return ProposalBranch.of(ctx, run).preview(run, start)
