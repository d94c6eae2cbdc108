"""What carries over from a routine's earlier runs: rejections, guidance, questions and notes."""

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.plan import Memory, RunPlan, RunResult
from routines_runner.models.records import Proposal
from routines_runner.models.replies import Turn
from routines_runner.models.runs import Run
from routines_runner.models.threads import is_done
from routines_runner.repo import notes
from routines_runner.repo.branches import head_commit
from routines_runner.repo.git import git_of
from routines_runner.repo.messages import commit_message
from routines_runner.store.context import Context
from routines_runner.store.tables import Mark
from routines_runner.system.hiding import revealed
from routines_runner.system.text import head, one_line

_REJECTIONS = 5
_QUESTIONS = 100
_TURNS = 10
_TURN_BYTES = 16_384


def keep_notes(ctx: Context, plan: RunPlan, result: RunResult) -> None:
    if result.notes is None:
        return
    if len(revealed(result.notes).encode()) > notes.LIMIT:
        raise RoutinesError("its notes are over 16 KB, so the earlier ones were kept")
    message = commit_message("Replace the notes", plan.run.routine, plan.run.id)
    notes.write_notes(ctx.project, plan.run.routine, result.notes, message)


def recall(ctx: Context, plan: RunPlan) -> Memory:
    project, run = ctx.project, plan.run
    rejected = [*enumerate(ctx.store.proposals.rejected(run.project, run.routine, _REJECTIONS), 1)]
    questions = ctx.store.runs.questions(run.project, run.routine)
    always = Memory(
        rejections=tuple(f"{number}. {_describe_rejected(p)}" for number, p in rejected),
        reasons=tuple(f"{n}. {p.reason}" for n, p in rejected if p.reason and not p.reason_relayed),
        guidance=ctx.store.marks.get(Mark.GUIDANCE, str, run),
        questions=tuple(
            f"- {asked.as_it_ran.summary}"
            for asked in questions[:_QUESTIONS]
            if asked.thread_id != run.thread_id and asked.item_id == run.item_id
        ),
        thread=tuple(map(_turn, earlier_turns(ctx, run)[-_TURNS:])),
    )
    always = with_commits(ctx, always, run, run.request.gate_commit or _present_commit(plan))
    if not plan.routine.memory:
        return always
    last = ctx.store.runs.last_completed(run.project, run.routine)
    success = ctx.store.runs.last_success(run.project, run.routine)
    return replace(
        always,
        notes=notes.read_notes(project, run.routine),
        last_summary=f"{last.verdict}: {last.summary}" if last else None,
        commit_range=_commits_since(plan, success.covered_commit if success else None),
    )


def with_commits(ctx: Context, memory: Memory, run: Run, commit: str | None) -> Memory:
    """The last success's is left out if git has collected it, as after a rewritten history."""
    success = ctx.store.runs.last_success(run.project, run.routine) if commit else None
    last = success.covered_commit if success else None
    if last and last != commit:
        last = git_of(ctx.project).resolve(last)
    return replace(memory, commit=commit, last_commit=last)


def earlier_turns(ctx: Context, run: Run) -> list[Run]:
    """The runs of a reply's thread that have started and ended, oldest first."""
    thread = [turn.as_it_ran for turn in ctx.store.runs.thread(run)] if run.thread else []
    return [other for other in thread if other.ended and other.started_at]


def _describe_rejected(proposal: Proposal) -> str:
    relayed = proposal.reason and proposal.reason_relayed
    reason = f" (an agent gave the reason: {proposal.reason})" if relayed else ""
    return one_line(revealed(proposal.summary + reason), 2000)


def _turn(run: Run) -> Turn:
    reply = run.request.reply
    if reply:
        reply = replace(reply, text=head(reply.text, _TURN_BYTES), check_logs=None)
    ending = f"{run.verdict}: {run.summary}"
    if run.succeeded:
        answer = f"{head(run.answer, _TURN_BYTES)}\n\n({ending})"
        return Turn(reply, answer, None, bool(run.session_id), is_done(run))
    failure = head(f"{ending}\n{run.diagnostics or ''}", _TURN_BYTES)
    return Turn(reply, head(run.answer, _TURN_BYTES), failure, bool(run.session_id))


def _present_commit(plan: RunPlan) -> str | None:
    return plan.start.base_commit if plan.start else head_commit(plan.project)


def _commits_since(plan: RunPlan, then: str | None) -> str | None:
    git, now = git_of(plan.project), _present_commit(plan)
    # `then` may have a pending proposal on top, which is no part of the base.
    fork = then and now and git.ask("merge-base", then, now)
    return fork and ("none" if fork == git.resolve(now or "") else f"{fork}..{now}")
