"""The prompt: the routine's own words first, so that `/skill` works, and then the runner's.

Each of the runner's sentences must be true of the run that hears it. `tests/run/prompts/` has
whole prompts to read.
"""

from collections.abc import Iterator
from pathlib import Path

from routines_runner.cadence.durations import format_duration
from routines_runner.engines import ENGINES
from routines_runner.engines.shell import allowed_commands
from routines_runner.models.outcomes import Reason
from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import Permissions, Routine
from routines_runner.models.work import Conflict, Start
from routines_runner.repo.messages import LONGEST_SUBJECT
from routines_runner.run import asking, conversation
from routines_runner.run.blocks import from_owner, untrusted
from routines_runner.run.task import task
from routines_runner.system import clock
from routines_runner.system.globs import split_exclusions
from routines_runner.system.hiding import revealed
from routines_runner.system.text import counted, dollars

_STATUSES = {
    "ok": "you did the job, or a sound part of it. Say what is left or untested, if anything is.",
    "quiet": "there was nothing to do or to report.",
    "failed": "you could not do the job.",
    "ask": "you need a decision by the owner. Make the question your summary.",
}
_STATUSES_FOR_AN_ITEM = {
    "ok": "you finished the item, so it is not offered again. Say what is untested, if anything.",
    "failed": "you could not finish it.",
}


def compose(plan: RunPlan, folder: Path, pending: str | None = None) -> str:
    """Return the prompt for an agent that works in `folder`.

    `pending` describes the proposal that the worktree continues from.
    """
    plan = revealed(plan)
    routine = plan.routine
    if not routine.is_agent:
        return routine.body
    parts = [
        *([] if conversation.session_knows_the_task(plan) else task(plan, folder)),
        *conversation.thread(plan),
        *conversation.from_the_owner(plan),
        "---",
        *_situation(plan),
        _limits(plan),
        *_permissions(routine),
        *_sandbox(routine),
        *_workspace(plan, pending),
        *_checks(routine),
        *_last_attempt(plan),
        *_rejections(plan),
        *_other_results_turned_down(plan),
        *_memory(plan),
        *asking.explain(plan),
        *conversation.open_questions(plan),
        *conversation.where_the_answer_goes(plan),
        *_ending(plan),
    ]
    return "\n\n".join(parts) + "\n"


def _situation(plan: RunPlan) -> Iterator[str]:
    run = plan.run
    due = run.due_at
    now = plan.now
    if run.like:  # a replay is told the times of its original
        due = run.like.due_at
        now = run.like.started_at
    yield (
        f"This is an unattended run of the routine '{run.routine}' (trigger: {run.trigger}). "
        f"It was due at {clock.iso(due)}, and the time is now {clock.iso(now)}. "
        "Nobody can answer while you work, and whatever you leave running is stopped when you "
        "finish."
    )
    if run.request.force and plan.routine.gate:
        yield "The gate was not run for this run, so there may be nothing to do. Check that first."
    if run.request.gate_failed:
        yield "The gate failed for this run, so there may be nothing to do. Check that first."
    if plan.lost_session:
        yield (
            "Your earlier session could not be resumed, so you do not have what was said in it. "
            "Check what has been done before you repeat anything."
        )


def _limits(plan: RunPlan) -> str:
    limits = [format_duration(plan.routine.timeout)]
    amounts = [plan.budget_left, plan.allowance.today if plan.allowance else None]
    if any(amounts):
        limits.append(f"{dollars(min(filter(None, amounts)))} of usage")
    if plan.turns_left:
        limits.append(counted(plan.turns_left, "turn"))
    advice = "If the job is bigger than that, stop early at a sound point, and give your answer."
    if plan.run.request.item and plan.routine.proposes:  # `ok` would close it half done
        advice = "Reach a sound point after each step, so that another run could carry on."
    return f"The run is cut off after {' or '.join(limits)}. {advice}"


def _permissions(routine: Routine) -> Iterator[str]:
    """Tell the agent what it may do, so that it spends no turns on finding out."""
    if "*" in routine.disallowed_tools:
        yield "You have no tools, so work from this text alone."
        return
    engine = ENGINES[routine.engine]
    sentences = []
    if abilities := engine.abilities.get(routine.permissions):
        sentences.append(abilities)
        if not engine.has_shell_below_full:
            sentences += _commands(routine)
        if routine.allowed_tools:
            sentences.append(f"You may also use: {', '.join(routine.allowed_tools)}.")
        sentences.append("If something is denied, say what you lacked, and do not work around it.")
    if routine.disallowed_tools:
        sentences.append(f"You may not use: {', '.join(routine.disallowed_tools)}.")
    if sentences:
        yield " ".join(sentences)


def _commands(routine: Routine) -> Iterator[str]:
    allowed = allowed_commands(routine)
    if allowed.with_arguments:
        listed = ", ".join(f"`{command}`" for command in allowed.with_arguments)
        yield f"You may run these, also with further arguments: {listed}."
    if set(allowed.exact) - set(allowed.with_arguments):
        yield "You may run the command that must pass, exactly as written."


def _sandbox(routine: Routine) -> Iterator[str]:
    if routine.sandbox:
        git = "" if routine.worktree else " You cannot commit, or change agents' settings."
        yield (
            "You are in a sandbox, with a home folder and a $TMPDIR of your own. Hosts that you "
            f"can reach: {', '.join(routine.network) or 'none'}.{git} If it refuses something "
            "that you need, say so, and do not work around it."
        )


def _workspace(plan: RunPlan, pending: str | None) -> Iterator[str]:
    start = plan.start
    if start is None:
        if plan.routine.edits_checkout:
            yield "You are in the owner's own folder, which may hold their unfinished work."
        return
    yield _copy(plan.routine, start)
    if plan.routine.proposes:
        yield (
            "Every file that you change or leave here is proposed for review, unless git ignores "
            "it, so remove scratch files and reports. You need not commit or push."
        )
    elif plan.routine.permissions is not Permissions.READ_ONLY:
        yield "The copy is thrown away afterwards, so put all that matters in your answer."
    if pending:
        yield "The copy holds your earlier proposal, not yet reviewed. Build on it; do not redo it."
        yield untrusted("proposal", "what the proposal holds", pending)
    elif plan.routine.proposes and any(turn.is_done for turn in plan.memory.thread):
        yield "No proposal of yours is pending. If you made one, it was merged or turned down."
    is_resumed = bool(plan.run.request.work_to_resume)
    if not is_resumed:  # or the last attempt has carried on from them, and may have committed them
        yield from _unfinished(start, plan.memory.cut_off)
    yield from _conflicts(start, is_resumed=is_resumed)


def _unfinished(start: Start, cut_off: str | None) -> Iterator[str]:
    if cut_off:
        yield "An earlier run of this job was cut off."
        yield untrusted("cut-off", "how that run ended", cut_off)
    if start.unfinished_run and cut_off:
        yield (
            "The copy has its changes, which are unfinished and not committed: `git status` lists "
            "them. Check them and carry on; do not start over. They are proposed with yours."
        )
    elif start.unfinished_run:
        yield "The copy has the changes that you had made when you stopped, not yet committed."


def _conflicts(start: Start, *, is_resumed: bool) -> Iterator[str]:
    if start.open_conflicts:
        what = "what the last attempt has left of that" if is_resumed else "that"
        yield (
            f"Your earlier changes conflict with newer commits in the files below. Resolve {what} "
            "first, and keep what each side meant. Between markers, the newer side comes first. "
            "Just edit the files: git has no merge in progress. Nothing is proposed while a marker "
            "is left."
        )
        listed = "\n".join(map(_describe_conflict, start.open_conflicts))
        yield untrusted("conflicts", "the files", listed)
    if start.left_out:
        yield "The copy lacks your earlier changes to these files, as they no longer merge."
        yield untrusted("left-out", "the files", "\n".join(c.path for c in start.left_out))


def _describe_conflict(conflict: Conflict) -> str:
    if not conflict.cause:
        return conflict.path
    return f"{conflict.path} has no markers; yours is in {conflict.commit[:10]}. {conflict.cause}"


def _copy(routine: Routine, start: Start) -> str:
    origin = start.base
    if start.made_on:
        origin = f"{start.base_commit[:10]}, the commit of what fired this run"
    ignored = "Files that git ignores are absent"
    if routine.copy or routine.setup:
        ignored += ", except what was set up for this run"
    return f"You are in a fresh copy of the repository, made from {origin}. {ignored}."


def _checks(routine: Routine) -> Iterator[str]:
    included, excluded = split_exclusions(routine.paths)
    if included:
        yield f"Change only files that match: {', '.join(included)}"
    if excluded:
        yield f"Do not add, change or delete files that match: {', '.join(excluded)}"
    if routine.verify:
        yield f"When you have finished, this command must pass: {routine.verify.strip()}"


def _last_attempt(plan: RunPlan) -> Iterator[str]:
    request = plan.run.request
    previous = request.previous
    if previous is None:
        return
    if request.work_to_resume and request.work_to_resume.commit:
        state = "The changes of the last one are in your working directory."
    else:
        state = "The last one may have done part of the work, so check before you repeat anything."
    yield f"This is attempt {plan.run.attempts}. {state}"
    report = f"{previous.outcome.summary}\n{previous.output}"
    yield untrusted("last-attempt", "how the last attempt ended", report)
    if previous.fails_on_base:
        yield "The check also fails without your changes, so they may not be the cause."
    elif previous.fails_on_base is not None:
        yield "The check passes without your changes and any earlier proposal."
    if previous.outcome.reason is Reason.VERIFY:
        yield (
            "Mend the cause. Do not weaken, skip or delete a test to get past the check. If you "
            "find no honest way, it is right to give up with `failed`, or to `ask`."
        )


def _rejections(plan: RunPlan) -> Iterator[str]:
    memory = plan.memory
    if not memory.rejections:
        return
    if memory.reasons:
        yield (
            "These earlier proposals were turned down. Make one again only if the reason names a "
            "fault that you can mend, and then mend it."
        )
    else:
        yield "These earlier proposals were turned down. Do not repeat them as they were."
    yield untrusted("rejections", "newest first", "\n".join(memory.rejections))
    if memory.reasons:
        yield from_owner("reasons", "why they turned those down", "\n".join(memory.reasons))


def _other_results_turned_down(plan: RunPlan) -> Iterator[str]:
    memory = plan.memory
    if memory.turned_down:
        yield "These results of earlier runs were turned down, each for a reason."
        yield untrusted("turned-down", "newest first", "\n".join(memory.turned_down))
    if memory.turned_down_reasons:
        reasons = "\n".join(memory.turned_down_reasons)
        yield from_owner("feedback", "why they turned down those results", reasons)


def _memory(plan: RunPlan) -> Iterator[str]:
    memory = plan.memory
    if memory.last_summary:
        yield untrusted("last-run", "the summary of the last run", memory.last_summary)
    if memory.commit_range:
        yield f"The commits since your last successful run: {memory.commit_range}"
    if memory.notes:
        yield untrusted("earlier-notes", "the notes that you left", memory.notes)
    if plan.routine.memory:
        yield (
            "To replace your notes for the next run, put all of them (16 KB at most) in your "
            "final answer between <routine-notes> and </routine-notes>. Otherwise they stay."
        )


def _ending(plan: RunPlan) -> Iterator[str]:
    statuses = dict(_STATUSES)
    if plan.run.request.item:
        statuses |= _STATUSES_FOR_AN_ITEM
    if plan.routine.proposes:
        statuses["ask"] += " Your changes are kept."
    statuses |= conversation.own_statuses(plan)
    meanings = [f"- `{status}`: {meaning}" for status, meaning in statuses.items()]
    yield "\n".join(["Choose a status:", *meanings])
    yield "End your final answer with these lines:"
    yield "\n".join([f"Routine-Status: {' | '.join(statuses)}", *_other_trailers(plan)])


def _other_trailers(plan: RunPlan) -> Iterator[str]:
    if plan.routine.proposes:
        yield f"Routine-Summary: one line of up to {LONGEST_SUBJECT} characters, as for a commit"
    else:
        yield "Routine-Summary: one short sentence"
    if pace := plan.pace:
        shortest, longest = map(format_duration, pace)
        yield f"Routine-Next: a wait from {shortest} to {longest}, or `stop` for good"
    elif plan.is_loop:
        yield "Routine-Next: stop (add this line only to end the loop for good)"
