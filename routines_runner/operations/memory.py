"""What a routine carries from run to run: its notes and its guidance."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from routines_runner.errors import UsageError, command
from routines_runner.models.replies import Speaker
from routines_runner.models.steps import UsageStepError
from routines_runner.operations import glancing
from routines_runner.operations.authority import require_the_owner
from routines_runner.operations.projects import registered
from routines_runner.operations.renaming import namesakes
from routines_runner.operations.replies import checked_text
from routines_runner.repo import notes
from routines_runner.store.context import Context
from routines_runner.store.key_values import RoutineKey
from routines_runner.system.hiding import hidden, revealed_in_full
from routines_runner.system.text import clean, hashed
from routines_runner.team import guidance, team_of_routine
from routines_runner.views.lookup import project_and_routine, routine_name
from routines_runner.views.report import Action, Line, Report, Step


class TeamGuidance(Struct, frozen=True):
    """The team's version of a routine's guidance, which waits for approval."""

    text: str

    @property
    def version(self) -> str:
        return hashed(self.text)[:16]


def show(ctx: Context, name: str, *, only_guidance: bool) -> Report[dict[str, str]]:
    """Report the routine's guidance and notes. The result has both, whichever is asked for."""
    noted = read_notes(ctx, name)
    told = read_guidance(ctx, name)
    result = {"notes": noted}
    if told:
        result["guidance"] = told
    lines: list[Line] = []
    if only_guidance:
        none = f"{name} has no guidance; {command('reply', name, '--keep')} adds some."
        lines.append(told or none)
    else:
        lines += _guidance_and_notes(name, told, noted)
    if waiting := team_guidance(ctx, name):
        result["team_guidance"] = waiting.text
        result["team_guidance_version"] = waiting.version
        lines += _offer(name, waiting)
    return Report(result, lines)


def _guidance_and_notes(name: str, told: str, noted: str) -> list[str]:
    no_notes = f"{name} has no notes."
    if not told:
        return [noted or no_notes]
    lines = ["Your guidance (--guidance --edit changes it):", told, ""]
    lines += ["Its notes:", noted] if noted else [no_notes]
    return lines


def _offer(name: str, waiting: TeamGuidance) -> list[Line]:
    advice = "To give runs this instead, run {}; --guidance --edit lets you change it first"
    approve = Step("", advice, Action.APPROVE_GUIDANCE, name=name, options=(waiting.version,))
    heading = "The team's guidance, which runs here do not get:"
    return ["", heading, waiting.text or "(none)", "", approve]


def read_notes(ctx: Context, name: str) -> str:
    return hidden(clean(_stored_notes(ctx, name)))


def notes_to_edit(ctx: Context, name: str) -> str:
    """Return the notes with their secrets, which saving would otherwise lose."""
    return clean(revealed_in_full(_stored_notes(ctx, name)))


def replace_notes(ctx: Context, name: str, text: str) -> None:
    text = clean(text).strip()
    if len(text.encode()) > notes.LIMIT:
        raise UsageError("notes may have 16 KB at most")
    message = "Edit the notes" if text else "Clear the notes"
    notes.write_notes(ctx.project, _key_to_write(ctx, name).routine, text, message)


def read_guidance(ctx: Context, name: str) -> str:
    return clean(_stored_guidance(ctx, name))


def guidance_to_edit(ctx: Context, name: str) -> str:
    """Return the team's latest guidance with its secrets, which saving would otherwise lose."""
    return revealed_in_full(guidance.latest(ctx.store, _key_to_read(ctx, name)))


def team_guidance(ctx: Context, name: str) -> TeamGuidance | None:
    text = guidance.unapproved(ctx.store, _key_to_read(ctx, name))
    return None if text is None else TeamGuidance(clean(text))


def approve_guidance(ctx: Context, name: str, speaker: Speaker, version: str) -> Report[str]:
    """Give runs the team's guidance, if it is still the version that was shown."""
    require_the_owner(ctx.store, speaker, "approve a routine's guidance")
    ctx = registered(ctx)
    key = _key_to_read(ctx, name)
    with ctx.store.transaction():
        waiting = team_guidance(ctx, name)
        if waiting is None:
            raise UsageError(f"no guidance of {name} waits for approval")
        if waiting.version != version:
            cause = f"the team's guidance of {name} is not the version that you saw"
            raise UsageStepError(Step(cause, "{} shows it", Action.SEE_GUIDANCE, name=name))
        guidance.approve(ctx.store, key, guidance.latest(ctx.store, key))
    return Report(waiting.text, [f"Later runs of {name} get the team's guidance."])


def replace_guidance(ctx: Context, name: str, speaker: Speaker, text: str) -> None:
    """Store guidance in the state file, since an agent with git can write to any ref."""
    _store_guidance(ctx, name, speaker, clean(text))


def add_guidance(ctx: Context, name: str, speaker: Speaker, text: str) -> Report[str]:
    """Add to a routine's guidance. The result is all of it."""
    text = checked_text(text)
    ctx = registered(ctx)
    with ctx.store.transaction():
        _change_guidance(ctx, name, speaker, lambda earlier: guidance.text_of([earlier, text]))
    warnings = team_of_routine(ctx, routine_name(ctx, name)).sync(ctx)
    told = f"Every later run of {name} is told this"
    step = Step(told, "{} shows it all", Action.SEE_GUIDANCE, name=name)
    return Report(read_guidance(ctx, name), [step, *warnings])


def guidance_paragraphs(ctx: Context, name: str) -> list[str]:
    return [clean(paragraph) for paragraph in _paragraphs(_stored_guidance(ctx, name))]


def remove_guidance(ctx: Context, name: str, speaker: Speaker, paragraph: str) -> Report[str]:
    """Take one of `guidance_paragraphs` out. The result is the rest."""
    ctx = registered(ctx)
    with ctx.store.transaction():
        if paragraph not in guidance_paragraphs(ctx, name):
            raise UsageError(f"the guidance of {name} no longer says that")
        _change_guidance(ctx, name, speaker, lambda earlier: _without(paragraph, earlier))
    told = f"Later runs of {name} are no longer told that."
    return Report(read_guidance(ctx, name), [told], warnings=tell_the_team(ctx, name))


def _without(paragraph: str, text: str) -> str:
    stored = _paragraphs(text)
    shown = [clean(each) for each in stored]
    if paragraph in shown:
        del stored[shown.index(paragraph)]
    return guidance.text_of(stored)


def _paragraphs(text: str) -> list[str]:
    return [paragraph for paragraph in guidance.paragraphs(text) if paragraph.strip()]


def _stored_notes(ctx: Context, name: str) -> str:
    return notes.read_notes(ctx.project, routine_name(ctx, name))


def _change_guidance(
    ctx: Context, name: str, speaker: Speaker, change: Callable[[str], str]
) -> None:
    """Change both what runs get and the team's version, so that no other change is approved."""
    key = _key_to_read(ctx, name)
    waiting = guidance.unapproved(ctx.store, key)
    _store_guidance(ctx, name, speaker, change(guidance.approved(ctx.store, key)))
    if waiting is not None:
        guidance.set_aside(ctx.store, key, change(waiting).strip())


def _store_guidance(ctx: Context, name: str, speaker: Speaker, text: str) -> None:
    require_the_owner(ctx.store, speaker, "change a routine's guidance")
    text = text.strip()
    if len(clean(text).encode()) > notes.LIMIT:
        fix = f"shorten this, or remove some that {name} already has"
        raise UsageError(f"guidance may have 16 KB at most; {fix}")
    guidance.approve(ctx.store, _key_to_write(ctx, name), text)


def _stored_guidance(ctx: Context, name: str) -> str:
    return guidance.approved(ctx.store, _key_to_read(ctx, name))


def _key_to_read(ctx: Context, name: str) -> RoutineKey:
    return RoutineKey(ctx.project.id, routine_name(ctx, name))


def _key_to_write(ctx: Context, name: str) -> RoutineKey:
    """Return where the routine's memory goes, having recorded whose it is."""
    ctx = registered(ctx)
    if routine := ctx.library.routine_on_disk(name):
        namesakes.note_use(ctx, routine)
    return RoutineKey(ctx.project.id, routine_name(ctx, name))


def routine_to_guide(ctx: Context, name_or_run: str, speaker: Speaker) -> tuple[Context, str]:
    """Return the routine that would get the guidance. Raise if this speaker may give none."""
    require_the_owner(ctx.store, speaker, "change a routine's guidance")
    return project_and_routine(ctx, name_or_run)


def tell_the_team(ctx: Context, name: str) -> Sequence[Line]:
    """Share what has changed, and return a warning if that has to wait."""
    return glancing.at_team(ctx, routine_name(ctx, name))
