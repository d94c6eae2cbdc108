"""What a routine carries from run to run: its notes and its guidance."""

from routines_runner.errors import UsageError, command
from routines_runner.models.replies import Speaker
from routines_runner.operations import glancing
from routines_runner.operations.authority import require_the_owner
from routines_runner.operations.projects import registered
from routines_runner.operations.renaming import namesakes
from routines_runner.operations.replies import checked_text
from routines_runner.repo import notes
from routines_runner.store.context import Context
from routines_runner.store.key_values import RoutineKey, StateKey
from routines_runner.system.hiding import hidden, revealed_in_full
from routines_runner.system.text import clean
from routines_runner.team import guidance, team_of_routine
from routines_runner.views.lookup import project_and_routine, routine_name
from routines_runner.views.report import Action, Report, Step


def show(ctx: Context, name: str, *, only_guidance: bool) -> Report[dict[str, str]]:
    """Report the routine's guidance and notes. The result has both, whichever is asked for."""
    noted = read_notes(ctx, name)
    told = read_guidance(ctx, name)
    result = {"notes": noted}
    if told:
        result["guidance"] = told
    if only_guidance:
        none = f"{name} has no guidance; {command('reply', name, '--keep')} adds some."
        return Report(result, [told or none])
    no_notes = f"{name} has no notes."
    if not told:
        return Report(result, [noted or no_notes])
    lines = ["Your guidance (--guidance --edit changes it):", told, ""]
    lines += ["Its notes:", noted] if noted else [no_notes]
    return Report(result, lines)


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
    """Return the guidance with its secrets, which saving would otherwise lose."""
    return revealed_in_full(_stored_guidance(ctx, name))


def replace_guidance(ctx: Context, name: str, speaker: Speaker, text: str) -> None:
    """Store guidance in the state file, since an agent with git can write to any ref."""
    _store_guidance(ctx, name, speaker, clean(text))


def add_guidance(ctx: Context, name: str, speaker: Speaker, text: str) -> Report[str]:
    """Add to a routine's guidance. The result is all of it."""
    text = checked_text(text)
    ctx = registered(ctx)
    with ctx.store.transaction():
        _store_guidance(ctx, name, speaker, guidance.text_of([_stored_guidance(ctx, name), text]))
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
        stored = _paragraphs(_stored_guidance(ctx, name))
        shown = [clean(each) for each in stored]
        if paragraph not in shown:
            raise UsageError(f"the guidance of {name} no longer says that")
        del stored[shown.index(paragraph)]
        _store_guidance(ctx, name, speaker, guidance.text_of(stored))
    told = f"Later runs of {name} are no longer told that."
    return Report(read_guidance(ctx, name), [told], warnings=tell_the_team(ctx, name))


def _paragraphs(text: str) -> list[str]:
    return [paragraph for paragraph in guidance.paragraphs(text) if paragraph.strip()]


def _stored_notes(ctx: Context, name: str) -> str:
    return notes.read_notes(ctx.project, routine_name(ctx, name))


def _store_guidance(ctx: Context, name: str, speaker: Speaker, text: str) -> None:
    require_the_owner(ctx.store, speaker, "change a routine's guidance")
    text = text.strip()
    if len(clean(text).encode()) > notes.LIMIT:
        fix = f"shorten this, or remove some that {name} already has"
        raise UsageError(f"guidance may have 16 KB at most; {fix}")
    ctx.store.key_values.set(StateKey.GUIDANCE, text or None, _key_to_write(ctx, name))


def _stored_guidance(ctx: Context, name: str) -> str:
    key = RoutineKey(ctx.project.id, routine_name(ctx, name))
    return ctx.store.key_values.get(StateKey.GUIDANCE, str, key) or ""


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


def tell_the_team(ctx: Context, name: str) -> list[str]:
    """Share what has changed, and return a warning if that has to wait."""
    return glancing.at_team(ctx, routine_name(ctx, name))
