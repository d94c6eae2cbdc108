"""What a manual run would be started with. Of its commands, only `for_each` is run."""

import shlex

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.engines import ENGINES
from routines_runner.errors import RoutinesError
from routines_runner.executors import executor_of
from routines_runner.kinds import items, listings
from routines_runner.kinds.dry_run import DryRunKind
from routines_runner.kinds.memory import with_commits
from routines_runner.models.plan import RunPlan, Stop
from routines_runner.models.records import ItemState
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Item, Request
from routines_runner.models.triggers import Trigger
from routines_runner.models.work import Work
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
        asked = listings.as_asked(ctx, _with_commits(ctx, plan))
        environment = executor_of(routine).gate_environment(asked)
        with processes.leaving_nothing(run.mark):
            listed = gates.list_items(asked, AttemptFolder(run), environment, routine.for_each)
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
    commit = DryRunKind().gate_commit(plan)
    return replace(plan, memory=with_commits(ctx, plan.memory, plan.run, commit))


def _describe(ctx: Context, plan: RunPlan, item: Item | None) -> DryRun:
    routine = plan.routine
    request = replace(plan.run.request, item=item)
    if routine.gate and not request.force:
        request = replace(request, gate_output="(the gate's output)")
    plan = DryRunKind().situate(ctx, replace(plan, run=replace(plan.run, request=request)))
    root = workspace.worktree_of(plan).root if plan.start else ctx.project.root
    engine = ENGINES[routine.engine]
    program = engine.find(ctx.settings, None) or engine.name
    argv = [program, *engine.invocation(plan, root).arguments]
    text = hidden(_prompt(plan))  # as the log has it
    return DryRun(str(root / routine.cwd), shlex.join(argv), text)


def _prompt(plan: RunPlan) -> str:
    start = plan.start
    folder = plan.project.root / plan.routine.cwd  # there is no worktree yet
    if start is None or start.proposal_tip is None:
        return prompt.compose(plan, folder)
    work = Work(start, start.carried or start.base_commit, continued=bool(start.carried))
    pending = workspace.describe_pending(plan, work)
    return prompt.compose(plan, folder, pending)
