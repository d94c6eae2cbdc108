"""Choose the engine and model for a run's next attempt, by the holds and its earlier attempts."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from routines_runner.models.choices import Choice
from routines_runner.models.runs import Run

WhyUnavailable = Callable[[Run], str | None]  # says what keeps a run from its choice


def choose(run: Run, why_unavailable: WhyUnavailable) -> Run:
    """Return the run on the first choice that is free, or on the first of all if none is."""
    options = sorted(_options(run), key=has_tried) or [run]
    free = (option for option in options if not why_unavailable(option))
    chosen = next(free, options[0])
    if not run.choices or chosen.choice == run.choices[0]:
        return replace(chosen, fallback=None)
    causes = " and ".join(dict.fromkeys(_causes(run, chosen.choice, why_unavailable)))
    return replace(chosen, fallback=f"It fell back to {chosen.choice}, as {causes}.")


def has_tried(run: Run) -> bool:
    """Whether an earlier attempt found its present engine and model unavailable."""
    return any(found.choice == run.choice for found in run.request.unavailable)


def any_left(run: Run) -> bool:
    return any(_options(run))


def _options(run: Run) -> Iterator[Run]:
    ruled_out = {found.choice for found in run.request.unavailable if found.for_good}
    return (_on(run, choice) for choice in run.choices if choice not in ruled_out)


def _on(run: Run, choice: Choice) -> Run:
    if choice == run.choice:
        return run
    model = next((found.model for found in run.request.unavailable if found.choice == choice), None)
    session = run.session_id if choice.engine == run.engine else None
    return replace(
        run, engine=choice.engine, wanted_model=choice.model, model=model, session_id=session
    )


def _causes(run: Run, chosen: Choice, why_unavailable: WhyUnavailable) -> Iterator[str]:
    found = {found.choice: found.cause for found in run.request.unavailable}
    for choice in run.choices[: run.choices.index(chosen)]:
        cause = found.get(choice) or why_unavailable(_on(run, choice))
        if cause:
            yield cause
