"""Run `setup` and `verify` as tries that have no agent: on the untouched base, or on a merge."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from routines_runner.definition.document import compose
from routines_runner.definition.loading import Definition
from routines_runner.definition.problems import Problem
from routines_runner.definition.project_file import FILE
from routines_runner.errors import UsageError, command
from routines_runner.models.choices import Choice
from routines_runner.models.outcomes import Reason, Status
from routines_runner.models.project import PROJECT_BASE
from routines_runner.models.records import Proposal
from routines_runner.models.routine import Routine, WhenPending
from routines_runner.models.runs import Run, new_run_id
from routines_runner.models.work import Start
from routines_runner.operations import project_base, tries
from routines_runner.store.context import Context
from routines_runner.triggers.reply import author_of
from routines_runner.views import drafts
from routines_runner.views.checks import names_to_check


def to_verify(ctx: Context, names: Sequence[str]) -> list[Definition]:
    """Return the named routines, or else `_project.md` and those with a worktree.

    One is left out if it has no commands, or if an earlier one runs them in the same way.
    """
    definitions = map(ctx.library.require, names) if names else _all_with_a_base(ctx)
    chosen = []
    covered: list[object] = []
    for definition in definitions:
        routine = definition.valid()
        if (routine.setup or routine.verify) and _conditions(routine) not in covered:
            chosen.append(definition)
            covered += [_conditions(routine), _conditions(replace(routine, verify=None))]
    if not chosen:
        raise UsageError(_nothing_to_run(ctx, names))
    return chosen


def _all_with_a_base(ctx: Context) -> Iterator[Definition]:
    if file := project_base.file_of(ctx.library):
        # A base has no prompt, so it is read through a routine that adds only that.
        heir = file.with_name(f"{new_run_id()}.md")
        definition = drafts.definition_of(ctx, heir, compose({"extends": PROJECT_BASE}, "Go."))
        routine = replace(definition.valid(), name=PROJECT_BASE)
        yield replace(
            definition, name=PROJECT_BASE, file=ctx.library.disk.shown(FILE), routine=routine
        )
    for definition in map(ctx.library.require, names_to_check(ctx)):
        if definition.valid().worktree:
            yield definition


def _conditions(routine: Routine) -> object:
    """Return all that decides how its `setup` and `verify` go."""
    commands = [routine.setup, routine.verify, routine.env, routine.secrets, routine.inputs]
    files = [routine.worktree, routine.base, routine.copy, routine.cwd]
    machine = [routine.sandbox, routine.network, routine.runs_on]
    return commands, files, machine


def _nothing_to_run(ctx: Context, names: Sequence[str]) -> str:
    if names:
        return f"there is no `setup` or `verify` to run in {', '.join(names)}"
    if PROJECT_BASE in ctx.library.disk.files:
        return f"there is no `setup` or `verify` to run; put your test command in {FILE}"
    return f"there is no `setup` or `verify` to run; `routines init` writes them in {FILE}"


def prepare(ctx: Context, definition: Definition) -> tries.Batch:
    """Return the try, which is not queued yet. `ctx` must be registered."""
    options = tries.TryOptions(keeps_downloads=True)
    return tries.prepare(ctx, _without_agent(definition), options)


def prepare_on_merge(
    ctx: Context, definition: Definition, proposal: Proposal, merge: Start
) -> tries.Batch:
    """Return the same for a proposal's merge, with the item and inputs that its last run had."""
    batch = tries.prepare(ctx, _without_agent(definition), tries.TryOptions())
    [run] = batch.tries
    request = replace(run.request, trial=replace(run.trial, merge=merge))
    if author := author_of(ctx, proposal):
        asked = author.request
        request = replace(request, item=asked.item, inputs=asked.inputs, payload=asked.payload)
    return replace(batch, tries=[replace(run, request=request)])


def last_failure_on_merge(ctx: Context, proposal: Proposal, tip: str) -> Run | None:
    """Return the latest try of a merge of this tip, if that failed."""
    ended = (Status.SUCCEEDED, Status.FAILED)
    for run in ctx.store.runs.matching(proposal.project, proposal.routine, ended, None, tries=True):
        if run.trial.merge and run.trial.merge.proposal_tip == tip:
            return None if run.succeeded else run
    return None


def _without_agent(definition: Definition) -> Definition:
    routine = replace(
        definition.valid().on(Choice("command")),
        command=":",
        body="",
        gate=None,
        for_each=None,
        budget=None,
        daily_budget=None,
        when_pending=WhenPending.SKIP,  # so that it starts from the base, and not the proposal
    )
    return replace(definition, routine=routine)


def introduction(definition: Definition, on: str = "") -> str:
    routine = definition.valid()
    steps = " and ".join(f"`{key}`" for key in ("setup", "verify") if getattr(routine, key))
    where = "in the sandbox" if routine.sandbox else "as you"
    if not routine.worktree:
        where += ", on a copy of the checkout without its ignored files"
    return f"Running {steps} of {definition.file}{on}, {where}."


def problems(definition: Definition, run: Run) -> Iterator[Problem]:
    """Yield what went wrong, at the line of the command that failed."""
    step = "verify" if run.reason is Reason.VERIFY or not definition.valid().setup else "setup"
    place = definition.place(step)
    if not run.succeeded:
        log = f"; see {command('logs', run.id)}" if run.log else ""
        yield place.error(f"with nothing changed, {run.summary.rstrip('.')}{log}")
    for warning in run.warnings:
        yield place.warning(warning)
