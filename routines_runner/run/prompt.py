"""The prompt: the routine's own words first, so that `/skill` works, and then the runner's."""

import re
from collections.abc import Iterator

from routines_runner.cadence.durations import format_duration
from routines_runner.engines import ENGINES
from routines_runner.engines.shell import verify_commands
from routines_runner.models.plan import RunPlan
from routines_runner.models.replies import Speaker
from routines_runner.models.routine import Routine
from routines_runner.models.triggers import TRAITS
from routines_runner.run import conversation
from routines_runner.run.blocks import from_owner, untrusted, without_tags
from routines_runner.system import clock
from routines_runner.system.hiding import revealed

_PLACEHOLDER = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")
_SPELLINGS = {"gateOutput": "gate_output"}
_GIVEN = "\0"  # marks where an input begins, while the body is filled in
# An `@` of the author's whose path would run on into an input.
_MENTION_OF_GIVEN = re.compile(rf'(?<!\\)@(?=(?:\S*"[^"\n]*|\S*){_GIVEN})')
_ABOUT_THE_STATUS = """\
End your final answer with these lines. The status is `quiet` if there was nothing to do or to \
report, and `failed` if you could not do the job. It is `ask` if you cannot go on without a \
decision by the owner: put the question in the summary. Your work is then kept for their reply."""
_IF_ONLY_ASKED = """\
It is `explained` if the reply only asked you something, such as why, and you have only answered \
it. Everything then stays as it was, and an open question stays open."""


def compose(plan: RunPlan, pending: str | None = None, conflict: bool = False) -> str:
    """Return the prompt. `pending` describes the proposal that the worktree continues from."""
    plan = revealed(plan)
    routine = plan.routine
    if not routine.is_agent:
        return routine.body
    knows_the_task = plan.run.request.reply and plan.resume_session and not plan.session_went_on
    task = [] if knows_the_task else _task(plan)
    parts = [
        *task,
        *conversation.thread(plan),
        *conversation.from_the_owner(plan),
        "---",
        *_situation(plan),
        *_permissions(routine),
        *_sandbox(routine),
        *_worktree(plan, pending, conflict),
        *_memory(plan),
        *conversation.open_questions(plan),
        *conversation.where_the_answer_goes(plan),
        _ending(plan),
    ]
    return "\n\n".join(parts) + "\n"


def _task(plan: RunPlan) -> list[str]:
    """Return the routine's body, filled in, and the data that it has no place for."""
    routine = plan.routine
    request = plan.run.request
    blocks = {}
    if request.gate_output:
        blocks["gate_output"] = untrusted("gate-output", "from the gate", request.gate_output)
    if request.item:
        blocks["item"] = untrusted("item", "the item to work on", request.item.text)
    values = {"gate_output": _in_place_of_gate_output(plan)} if routine.gate else {}
    mention = re.compile(ENGINES[routine.engine].mention)
    for name, value in (routine.inputs | request.inputs).items():
        if name in request.inputs:
            values[f"inputs.{name}"] = _GIVEN + mention.sub(r"\\@", without_tags(value))
        else:  # a default is the author's own text
            values[f"inputs.{name}"] = value
    values["commit"] = plan.memory.commit or "(none)"
    values["last_commit"] = plan.memory.last_commit or "(none)"
    values |= blocks

    def fill(match: re.Match[str]) -> str:
        name = _SPELLINGS.get(match[1], match[1])
        blocks.pop(name, None)
        return values.get(name, match[0])

    body = _PLACEHOLDER.sub(fill, revealed(routine.body).strip())  # a reminder's is stored
    body = _keep_inputs_as_text(body, mention)
    if request.payload:
        traits = TRAITS[(plan.run.like or plan.run).trigger]
        blocks["payload"] = untrusted("fire-payload", traits.payload, request.payload)
    return [body, *blocks.values()]


def _keep_inputs_as_text(body: str, mention: re.Pattern[str]) -> str:
    """Escape what the inputs would otherwise trigger.

    An input must not complete a mention of the author's, or open the prompt with a command.
    """

    def escape(at: re.Match[str]) -> str:
        return r"\@" if mention.match(body, at.start()) else "@"

    body = _MENTION_OF_GIVEN.sub(escape, body)
    return re.sub(f"^{_GIVEN}+/", " /", body).replace(_GIVEN, "")


def _in_place_of_gate_output(plan: RunPlan) -> str:
    if plan.run.request.force:
        return "(The gate was not run, so its output is missing. Look for the work yourself.)"
    return ""


def _permissions(routine: Routine) -> Iterator[str]:
    """Tell the agent what it may do, so that it spends no turns on finding out."""
    sentences = []
    if abilities := ENGINES[routine.engine].abilities.get(routine.permissions):
        sentences.append(abilities)
        if routine.allowed_tools:
            sentences.append(f"You may also use: {', '.join(routine.allowed_tools)}.")
        if verify_commands(routine.verify):
            sentences.append("You may also run the command that must pass, exactly as written.")
        sentences.append("Anything else is denied: say what you lacked, and do not work around it.")
    if routine.disallowed_tools:
        sentences.append(f"You may not use: {', '.join(routine.disallowed_tools)}.")
    if sentences:
        yield " ".join(sentences)


def _sandbox(routine: Routine) -> Iterator[str]:
    if routine.sandbox:
        git = "" if routine.worktree else " You cannot commit, or change agents' settings."
        yield (
            "You are in a sandbox, with a home folder and a $TMPDIR of your own. Hosts that you "
            f"can reach: {', '.join(routine.network) or 'none'}.{git} If it refuses something "
            "that you need, say so, and do not work around it."
        )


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
        f"You have {format_duration(plan.routine.timeout)}. Nobody can answer while you "
        "work, and whatever you leave running is stopped when you finish."
    )
    if run.request.force and plan.routine.gate:
        yield "The gate was not run for this run, so there may be nothing to do. Check that first."
    if plan.lost_session:
        yield (
            "Your earlier session could not be resumed, so you do not have what was said in it. "
            "Check what has been done before you repeat anything."
        )
    if previous := run.request.previous:
        kept = ""
        if run.request.work_to_resume:
            kept = " Its changes are in your working directory."
        yield (
            f"This is attempt {run.attempts}. An earlier attempt may have done part of the work, "
            f"so check before you repeat anything.{kept}"
        )
        report = f"{previous.outcome.summary}\n{previous.output}"
        yield untrusted("last-attempt", "how the last attempt ended", report)


def _worktree(plan: RunPlan, pending: str | None, conflict: bool) -> Iterator[str]:
    routine = plan.routine
    if plan.start:
        yield (
            f"You are in a fresh copy of the repository, made from {plan.start.base}. You need "
            "not check out, pull, commit or push: what you change is saved for a person to review."
        )
    if pending:
        yield "It holds your earlier proposal, not yet reviewed. Build on it; do not redo it."
        yield untrusted("proposal", "what the proposal holds", pending)
    if conflict:
        yield "Your earlier proposal conflicts with newer commits, so this copy does not have it."
    elif plan.start and plan.run.request.reply and not pending:
        yield "No proposal of yours is pending. If you made one, it was merged or turned down."
    if plan.start and plan.start.unfinished:
        yield "It has the changes that you had made when you stopped, not yet committed."
    if plan.start and plan.start.unfinished_conflicts:
        yield "The changes that you had made conflict with newer commits, so it does not have them."
    if routine.paths:
        yield f"Change only files that match: {', '.join(routine.paths)}"
    if routine.verify:
        yield f"When you have finished, this command must pass: {routine.verify}"


def _memory(plan: RunPlan) -> Iterator[str]:
    memory = plan.memory
    if memory.rejections:
        yield "These earlier proposals were turned down. Do not make them again."
        yield untrusted("rejections", "newest first", "\n".join(memory.rejections))
    if memory.reasons:
        yield from_owner("reasons", "why they turned those down", "\n".join(memory.reasons))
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


def _ending(plan: RunPlan) -> str:
    about = _ABOUT_THE_STATUS
    statuses = "ok | quiet | failed | ask"
    if plan.run.speaker in (Speaker.OWNER, Speaker.AGENT):
        about += f" {_IF_ONLY_ASKED}"
        statuses += " | explained"
    ending = f"{about}\n\nRoutine-Status: {statuses}\nRoutine-Summary: one line"
    if pace := plan.pace:
        shortest, longest = map(format_duration, pace)
        return f"{ending}\nRoutine-Next: a wait from {shortest} to {longest}, or `stop` for good"
    if plan.is_loop:
        return f"{ending}\nRoutine-Next: stop (add this line only to end the loop for good)"
    return ending
