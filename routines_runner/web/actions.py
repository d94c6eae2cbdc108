"""What buttons do. Each calls the operation that the command line calls."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace
from starlette.requests import Request

from routines_runner.errors import RoutinesError
from routines_runner.models.outcomes import Status
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.operations import (
    access,
    administration,
    manual_runs,
    memory,
    replies,
    routine_files,
    switches,
    verbs,
)
from routines_runner.operations.authority import UNSEEN, Seen
from routines_runner.operations.manual_runs import TriggerOptions
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.views.disclosure import WARMUP
from routines_runner.web.answers import Done, Nothing, action, open_run, present, present_in_brief
from routines_runner.web.site import named_routine, named_run, site_of

# The rest of what `enable` discloses is on the routine's page too.
_NEWS_OF_ENABLE = (WARMUP, "Changes", "Missing", "Personal", "Queue")


class Switching(Struct):
    seen: str | None = None  # the version whose powers the page showed, if it showed any


class Start(Struct):
    inputs: dict[str, str] = {}
    text: str = ""
    when: str | None = None


class Approval(Struct):
    about: Literal["run", "draft"] | None = None


class Said(Struct):
    text: str
    keep: bool = False


class Guidance(Struct):
    paragraph: str


class GuidanceVersion(Struct):
    version: str


class Resumption(Struct):
    only: str | None = None


@action(Switching)
def enable(request: Request, asked: Switching) -> Done:
    ctx, name = named_routine(request)
    consent = UNSEEN if asked.seen is None else Seen(asked.seen)
    report = switches.enable(ctx, name, consent, switches.EnableOptions(keep_last=True))
    return present_in_brief(report, _NEWS_OF_ENABLE)


@action(Nothing)
def disable(request: Request, _: Nothing) -> Done:
    ctx, name = named_routine(request)
    return present(switches.disable(ctx, name))


@action(Start)
def trigger(request: Request, start: Start) -> Done:
    ctx, name = named_routine(request)
    # The form sends every input, also those that were left as they are.
    defaults = ctx.library.require(name).valid().inputs
    inputs = {key: value for key, value in start.inputs.items() if value != defaults.get(key)}
    report = manual_runs.trigger(ctx, name, TriggerOptions(inputs, start.text), start.when)
    return open_run(report) if start.when is None else present(report)


@action(Nothing)
def delete(request: Request, _: Nothing) -> Done:
    ctx, name = named_routine(request)
    routine_files.require_unneeded(ctx, name)
    return present(routine_files.delete(ctx, name), go="/")


@action(Nothing)
def cancel(request: Request, _: Nothing) -> Done:
    ctx, run = named_run(request)
    return present(manual_runs.cancel(ctx, run.id))


@action(Approval)
def approve(request: Request, approval: Approval) -> Done:
    ctx, run = _run_as_seen(request, approval)
    return present(verbs.approve(ctx, run.id))


@action(Approval)
def deny(request: Request, approval: Approval) -> Done:
    ctx, run = _run_as_seen(request, approval)
    return present(verbs.deny(ctx, run.id))


@action(Said)
def reply(request: Request, said: Said) -> Done:
    """Reply as the owner, since only their login reaches this route. A routine's token does not."""
    ctx, run = named_run(request)
    if said.keep:
        return present(memory.add_guidance(ctx, run.routine, Speaker.OWNER, said.text))
    ctx, to = replies.target(ctx, run.id)
    return open_run(replies.reply_detached(ctx, to, Speaker.OWNER, said.text))


@action(Nothing)
def dismiss(request: Request, _: Nothing) -> Done:
    ctx, run = named_run(request)
    return present(replies.dismiss(ctx, run.id))


@action(Nothing)
def undo(request: Request, _: Nothing) -> Done:
    """Put back what a run changed in the checkout, or drop its unfinished changes."""
    ctx, run = named_run(request)
    if not (run.checkout_changes or run.hands_on):
        raise RoutinesError("The run has no changes to put back or to drop.")
    report = verbs.reject(ctx, run.id)
    return present(replace(report, failed=False))  # to leave a file alone is no refusal


@action(Guidance)
def remove_guidance(request: Request, guidance: Guidance) -> Done:
    ctx, name = named_routine(request)
    return present(memory.remove_guidance(ctx, name, Speaker.OWNER, guidance.paragraph))


@action(GuidanceVersion)
def approve_guidance(request: Request, shown: GuidanceVersion) -> Done:
    ctx, name = named_routine(request)
    return present(memory.approve_guidance(ctx, name, Speaker.OWNER, shown.version))


@action(Nothing)
def start_daemon(request: Request, _: Nothing) -> Done:
    return present(administration.start_daemon(site_of(request).store))


@action(Resumption)
def resume(request: Request, asked: Resumption) -> Done:
    return present(administration.resume(site_of(request).store, clock.now(), asked.only))


@action(Nothing)
def log_out(request: Request, _: Nothing) -> Done:
    access.log_out_everywhere(site_of(request).store)
    return Done(go="/")


def _run_as_seen(request: Request, approval: Approval) -> tuple[Context, Run]:
    """Return the run. An old button to approve it must not send a draft that came since."""
    ctx, run = named_run(request)
    if approval.about == "run" and run.status is not Status.WAITING:
        raise RoutinesError(f"The run awaits no approval any more; it is {run.verdict}.")
    return ctx, run
