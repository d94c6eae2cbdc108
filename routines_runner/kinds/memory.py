"""What carries over from a routine's earlier runs: rejections, guidance, questions and notes."""

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.kinds.action_keys import with_action_keys
from routines_runner.models.feedback import Feedback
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
from routines_runner.store.key_values import StateKey
from routines_runner.system.hiding import revealed
from routines_runner.system.text import abridged, one_line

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
    """Return what the run is told of earlier ones. The notes take `memory: true`."""
    run = plan.run
    rejected = ctx.store.proposals.rejected(run.project, run.routine, _REJECTIONS)
    numbered = list(enumerate(rejected, 1))
    memory = Memory(
        rejections=tuple(f"{n}. {_describe_turned_down(p.summary, p)}" for n, p in numbered),
        reasons=tuple(f"{n}. {p.reason}" for n, p in numbered if p.reason and not p.reason_relayed),
        guidance=ctx.store.key_values.get(StateKey.GUIDANCE, str, run),
        questions=_open_questions(ctx, run),
        cut_off=_cut_off(ctx, plan),
        thread=tuple(map(_turn, earlier_turns(ctx, run)[-_TURNS:])),
    )
    memory = _with_feedback(ctx, memory, run)
    if plan.routine.actions:
        memory = with_action_keys(ctx, memory, run)
    memory = with_commits(ctx, memory, run, run.request.gate_commit or _present_commit(plan))
    if not plan.routine.memory:
        return memory
    last = ctx.store.runs.last_completed(run.project, run.routine)
    return replace(
        memory,
        notes=notes.read_notes(ctx.project, run.routine),
        last_summary=f"{last.verdict}: {last.summary_and_warnings}" if last else None,
        commit_range=_commits_since(plan, _last_covered_commit(ctx, run)),
    )


def with_commits(ctx: Context, memory: Memory, run: Run, commit: str | None) -> Memory:
    """Add the commit that the run is about, and the one that the last success was about."""
    last = _last_covered_commit(ctx, run) if commit else None
    if last and last != commit:
        last = git_of(ctx.project).resolve(last)  # git may have collected it, after a rewrite
    return replace(memory, commit=commit, last_commit=last)


def earlier_turns(ctx: Context, run: Run) -> list[Run]:
    """Return the runs of a reply's thread that have run or were dropped, oldest first."""
    if run.thread is None:
        return []
    turns = (turn.as_it_ran for turn in ctx.store.runs.thread(run))
    return [turn for turn in turns if turn.ended and (turn.started_at or turn.was_dropped)]


def _with_feedback(ctx: Context, memory: Memory, run: Run) -> Memory:
    """Add the other results than proposals that were turned down for a reason."""
    results = []
    reasons = []
    latest = ctx.store.feedback.with_reasons(run.project, run.routine, _REJECTIONS)
    for number, feedback in enumerate(latest, 1):
        results.append(f"{number}. {_describe_turned_down(feedback.about, feedback)}")
        if not feedback.reason_relayed:
            reasons.append(f"{number}. {feedback.reason}")
    return replace(memory, turned_down=tuple(results), turned_down_reasons=tuple(reasons))


def _last_covered_commit(ctx: Context, run: Run) -> str | None:
    success = ctx.store.runs.last_success(run.project, run.routine)
    return success.covered_commit if success else None


def _cut_off(ctx: Context, plan: RunPlan) -> str | None:
    """Return how the run ended whose work is handed on. A reply has that in its thread."""
    if plan.run.thread or not (plan.start and plan.start.unfinished_run):
        return None
    earlier = ctx.store.runs.get(plan.start.unfinished_run)
    if earlier is None:
        return None
    return abridged(f"{earlier.summary}\n{earlier.answer}".strip(), _TURN_BYTES)


def _open_questions(ctx: Context, run: Run) -> tuple[str, ...]:
    """Return those about the run's item, apart from its own thread's."""
    return tuple(
        f"- {asked.as_it_ran.summary}"
        for asked in ctx.store.runs.questions(run.project, run.routine)[:_QUESTIONS]
        if asked.thread_id != run.thread_id and asked.item_id == run.item_id
    )


def _describe_turned_down(what: str, verdict: Proposal | Feedback) -> str:
    relayed = verdict.reason and verdict.reason_relayed
    reason = f" (someone else gave the reason: {verdict.reason})" if relayed else ""
    return one_line(revealed(what + reason), 2000)


def _turn(run: Run) -> Turn:
    reply = run.request.reply
    if reply:
        text = abridged(reply.text, _TURN_BYTES)
        reply = replace(reply, text=text, check_logs=None, threads=())
    ending = f"{run.verdict}: {run.summary_and_warnings}"
    if run.succeeded:
        answer = f"{abridged(run.answer, _TURN_BYTES)}\n\n({ending})"
        return Turn(reply, answer, None, bool(run.session_id), is_done(run))
    failure = abridged(f"{ending}\n{run.diagnostics or ''}", _TURN_BYTES)
    return Turn(reply, abridged(run.answer, _TURN_BYTES), failure, bool(run.session_id))


def _present_commit(plan: RunPlan) -> str | None:
    return plan.start.base_commit if plan.start else head_commit(plan.project)


def _commits_since(plan: RunPlan, then: str | None) -> str | None:
    now = _present_commit(plan)
    if not (then and now):
        return None
    git = git_of(plan.project)
    # `then` may have a pending proposal on top, which is no part of the base.
    fork = git.ask("merge-base", then, now)
    if not fork:
        return None
    return "none" if fork == git.resolve(now) else f"{fork}..{now}"
