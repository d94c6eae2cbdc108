"""Hold a routine whose file an agent may have changed, until a person enables it again.

The system does not record who wrote a file. So an attempt's plan keeps what each armed routine
meant at its claim, and whatever differs afterwards is taken for the agent's. Meanings are compared,
not files, so a change counts whether it came through a base, a link or a commit. Of other projects'
routines the personal ones count, since an agent in any project can write their files.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from routines_runner.definition.grants import describe_excess
from routines_runner.engines import ENGINES
from routines_runner.executors import executor_of
from routines_runner.messages import outbox
from routines_runner.models.grant import AgentEdit, Digests, Grant
from routines_runner.models.outcomes import Reason
from routines_runner.models.plan import RunPlan
from routines_runner.models.project import ROUTINES_FOLDER
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.models.switch import Switch
from routines_runner.repo import branches, remotes
from routines_runner.repo.git import GitError
from routines_runner.repo.project import absence
from routines_runner.repo.reflog import Way, last_move, was_pushed_since
from routines_runner.run import tool_calls
from routines_runner.store.context import Context
from routines_runner.system.paths import personal_routines

Holder = Switch | Run  # of a grant; a run for later has its own


def snapshot(ctx: Context, routine: Routine) -> dict[str, Digests] | None:
    """Return each armed routine's digests, for the plan. None if no agent of it can write here."""
    if not (routine.has_writing_agent and executor_of(routine).runs_engines_here):
        return None
    own = ctx.project.id
    digests = {_key(own, holder): _digests(ctx, holder.routine) for holder in _holders(ctx)}
    for other, holder in _personal_elsewhere(ctx):
        with suppress(GitError, OSError):  # its faults are for its own runs to report
            digests[_key(own, holder)] = _digests(other, holder.routine)
    return digests


def hold_changed(ctx: Context, plan: RunPlan) -> None:
    """Mark the grant of each routine that has changed since the attempt was claimed."""
    if plan.digests is None:
        return
    ctx = _with_what_it_pushed(ctx, plan)
    for holder in _holders(ctx):
        _hold_if_changed(ctx, plan, holder)
    for other, holder in _personal_elsewhere(ctx):
        with suppress(GitError, OSError):
            _hold_if_changed(other, plan, holder)


def review(ctx: Context, holder: Holder) -> None:
    """Before a run starts, mark its grant for agents still at work, or clear an undone edit."""
    grant = foreseen(ctx, holder)
    if grant and grant != _grant_of(holder):
        _store(ctx, holder, grant.agent_edit)


def foreseen(ctx: Context, holder: Holder) -> Grant | None:
    """Return the grant as `review` would leave it. This changes nothing."""
    grant = _grant_of(holder)
    if grant is None:
        return None
    copies = set(_digests(ctx, holder.routine))
    if grant.agent_edit and _is_undone(ctx, grant.agent_edit, copies - {grant.digest}):
        return replace(grant, agent_edit=None)
    if copies != {grant.digest}:
        for run in ctx.store.runs.running():
            plan = ctx.store.plans.get(run.id)
            if plan and (edit := _edit_during(ctx, plan, holder)):
                return replace(grant, agent_edit=edit)
    return grant


def _is_undone(ctx: Context, edit: AgentEdit, copies: set[str]) -> bool:
    """Whether the files say again what they did before the edit.

    Files that were read before that run ended may not show its edit yet.
    """
    run = ctx.store.runs.get(edit.run)
    if run and (run.finished_at is None or run.finished_at >= ctx.now):
        return False
    return copies <= {edit.earlier_digest}


def _hold_if_changed(ctx: Context, plan: RunPlan, holder: Holder) -> None:
    if edit := _edit_during(ctx, plan, holder):
        _store(ctx, holder, edit)


def _edit_during(ctx: Context, plan: RunPlan, holder: Holder) -> AgentEdit | None:
    """Return the mark that the attempt earns the holder's grant, unless that has one already."""
    grant = _grant_of(holder)
    if plan.digests is None or grant is None or grant.agent_edit:
        return None
    if holder.project != plan.run.project and not ctx.library.is_personal(holder.routine):
        return None
    before = plan.digests.get(_key(plan.run.project, holder), Digests(grant.digest, grant.digest))
    now = _digests(ctx, holder.routine)
    if now.automatic != before.automatic and _was_pushed_by_another(ctx, plan, holder.routine):
        was_pulled = now.on_disk == now.automatic
        before = Digests(now.automatic, now.on_disk if was_pulled else before.on_disk)
    known = all(new in (old, grant.digest) for old, new in zip(before, now, strict=True))
    if known or not _could_reach(plan, ctx):
        return None
    earlier = before.automatic if isinstance(holder, Switch) else before.on_disk
    return AgentEdit(plan.run.id, plan.run.routine, earlier)


def _with_what_it_pushed(ctx: Context, plan: RunPlan) -> Context:
    """Fetch the upstreams that the agent may have pushed to, and return a fresh context.

    A push to a URL, or through the forge, shows here only after a fetch.
    """
    followers = (s for s in ctx.store.switches.with_upstream() if s.project == ctx.project.id)
    upstreams = {switch.upstream for switch in followers if switch.enabled and switch.upstream}
    if not (upstreams and _named_routine_files(plan, ctx)):
        return ctx
    for upstream in upstreams:
        with suppress(GitError):
            remotes.fetch_base(ctx.project, upstream)
    return ctx.at(ctx.now)


def _was_pushed_by_another(ctx: Context, plan: RunPlan, name: str) -> bool:
    """Whether a change to a routine that follows the remote is known not to be the agent's.

    Such a routine changes with any fetch, whoever's agent is at work. Authors are not compared:
    an agent can commit in any name, and a teammate's commit can come on top of its own.
    """
    project = ctx.project
    upstream = ctx.library.upstream_of(name)
    if not upstream:
        return False
    tip = branches.resolve_base(project, upstream)
    if not tip or last_move(project, upstream, tip).way is not Way.FETCHED:
        return False
    return not (was_pushed_since(project, upstream, plan.now) or _named_routine_files(plan, ctx))


def _could_reach(plan: RunPlan, ctx: Context) -> bool:
    """Whether the agent could have edited the routines' files.

    One with a shell in the checkout always could. Any other counts only if its calls name them.
    """
    routine = plan.routine
    has_shell = routine.may_run_programs or ENGINES[routine.engine].has_shell_below_full
    if routine.edits_checkout and has_shell:
        return True
    return _named_routine_files(plan, ctx)


def _named_routine_files(plan: RunPlan, ctx: Context) -> bool:
    folders = (ctx.project.routines, personal_routines())
    files = (file for folder in folders for file in folder.rglob("*.md"))  # links lead anywhere
    names = {ROUTINES_FOLDER, *(Path(os.path.realpath(file)).name for file in files)}
    names.discard("README.md")
    return any(name in call.arguments for call in tool_calls.read(plan.run) for name in names)


def _personal_elsewhere(ctx: Context) -> Iterator[tuple[Context, Holder]]:
    """Yield the holders of grants to personal routines in other projects.

    Every routine of the home folder's own project is personal, though its grant does not say so.
    """
    store = ctx.store
    folder = os.path.realpath(personal_routines())
    personal: list[Holder] = [*store.switches.personal(), *store.runs.personal_for_later()]
    for project in store.projects.all():
        is_home = os.path.realpath(project.routines) == folder
        holders = [holder for holder in personal if holder.project == project.id]
        if not (is_home or holders):
            continue
        if project.id == ctx.project.id or absence(project):
            continue
        other = Context.of(store, project, ctx.settings, ctx.now)
        if is_home:
            holders = list(_holders(other))
        for holder in holders:
            yield other, holder


def _key(agents_project: str, holder: Holder) -> str:
    is_own = holder.project == agents_project
    return holder.routine if is_own else f"{holder.project}/{holder.routine}"


def _holders(ctx: Context) -> Iterator[Holder]:
    yield from (s for s in ctx.store.switches.of_project(ctx.project.id) if s.enabled)
    yield from (r for r in ctx.store.runs.unfinished_in(ctx.project.id) if r.request.allowed)


def _grant_of(holder: Holder) -> Grant | None:
    return holder.allowed if isinstance(holder, Switch) else holder.request.allowed


def _store(ctx: Context, holder: Holder, edit: AgentEdit | None) -> None:
    """Change the grant as it is now, unless a person has replaced it meanwhile."""
    with ctx.store.transaction():
        current: Holder | None
        if isinstance(holder, Switch):
            current = ctx.switch(holder.routine)
        else:
            current = ctx.store.runs.fresh(holder)
        grant = _grant_of(holder)
        if current is None or grant is None or _grant_of(current) != grant:
            return
        grant = replace(grant, agent_edit=edit)
        if isinstance(current, Switch):
            _alert(ctx, ctx.store.switches.update(current, allowed=grant))
        else:
            ctx.store.runs.update(current, request=replace(current.request, allowed=grant))


def _alert(ctx: Context, switch: Switch) -> None:
    """Tell the owner that the routine is held, before a run is lost to the hold."""
    edit = switch.allowed.agent_edit
    routine = ctx.library.automatic_routine(switch.routine)
    run = ctx.store.runs.get(edit.run) if edit else None
    if run and routine and (problem := describe_excess(switch, routine)):
        incident = outbox.switch_incident(Reason.CHANGED, switch)
        outbox.alert(ctx, run, incident, f"{routine.name} is held", f"{routine.name}: {problem}.")


def _digests(ctx: Context, name: str) -> Digests:
    library = ctx.library
    return Digests(_digest(library.automatic_routine(name)), _digest(library.routine_on_disk(name)))


def _digest(routine: Routine | None) -> str:
    return routine.digest if routine else ""
