"""What buttons do. Each takes JSON, and calls the operation that the command line calls."""

from collections.abc import Awaitable, Callable
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from routines_runner.errors import JSON_ERRORS, RoutinesError, UsageError
from routines_runner.models.outcomes import Status
from routines_runner.models.records import Delivery
from routines_runner.models.runs import Run
from routines_runner.operations import (
    administration,
    disclosure,
    inbox,
    manual_runs,
    namesakes,
    review,
    switches,
)
from routines_runner.operations.consent import UNSEEN, Seen
from routines_runner.operations.later import trigger_later
from routines_runner.operations.web_access import log_out_everywhere
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.system.hiding import to_show
from routines_runner.system.text import counted
from routines_runner.triggers.later import parse_when
from routines_runner.web.proposals import proposal_as_seen
from routines_runner.web.site import named_routine, named_run, read_body, run_url, site_of

_BODY_BYTES = 8_000_000

Fields = TypeVar("Fields", bound=Struct)
Endpoint = Callable[[Request], Awaitable[Response]]


class Done(Struct):
    message: str = ""
    go: str | None = None  # the page to show next


class Nothing(Struct):
    pass


class Switching(Struct):
    seen: str | None = None  # the version whose powers the page showed, if it showed any


class Start(Struct):
    inputs: dict[str, str] = {}
    text: str = ""
    when: str | None = None


class Verdict(Struct):
    seen: str
    reason: str = ""
    squash: bool = False


class Decision(Struct):
    about: Literal["run", "draft"] | None = None


class Resumption(Struct):
    only: str | None = None


def action(fields: type[Fields]) -> Callable[[Callable[[Request, Fields], Struct]], Endpoint]:
    def wrap(act: Callable[[Request, Fields], Struct]) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            body = await read_body(request, _BODY_BYTES)
            try:
                given = msgspec.json.decode(body or b"{}", type=fields)
            except JSON_ERRORS as error:
                raise UsageError(f"the request cannot be read: {error}") from None
            answer = await run_in_threadpool(act, request, given)
            return Response(msgspec.json.encode(to_show(answer)), media_type="application/json")

        return endpoint

    return wrap


@action(Switching)
def enable(request: Request, asked: Switching) -> Done:
    ctx, name = named_routine(request)
    consent = UNSEEN if asked.seen is None else Seen(asked.seen)
    enabled = switches.enable(ctx, name, consent, keep_options=True)
    facts = disclosure.disclose(ctx.at(clock.now()), enabled)
    lines = [f"{label}: {' '.join(sentences)}" for label, sentences in facts.items()]
    return Done("\n".join([disclosure.headline(enabled), *lines]))


@action(Nothing)
def disable(request: Request, _: Nothing) -> Done:
    ctx, name = named_routine(request)
    dropped = switches.disable(ctx, name)
    cancelled = f"; {counted(len(dropped), 'queued run')} cancelled" if dropped else ""
    return Done(f"{name} is off{cancelled}.")


@action(Start)
def trigger(request: Request, start: Start) -> Done:
    ctx, name = named_routine(request)
    routine = ctx.library.require(name).valid()
    inputs = {key: value for key, value in start.inputs.items() if value != routine.inputs.get(key)}
    asked = manual_runs.make_request(routine, inputs, start.text)
    set_aside = namesakes.make_way(ctx, routine) or ""
    if start.when is None:
        return Done(set_aside, run_url(manual_runs.trigger_detached(ctx, routine, asked).id))
    run = trigger_later(ctx, routine, asked, parse_when(start.when, ctx.now))
    return Done(f"{name} runs once, on {clock.stamp(run.due_at)}.\n{set_aside}".strip())


@action(Nothing)
def cancel(request: Request, _: Nothing) -> Done:
    ctx, run = named_run(request)
    [run] = manual_runs.cancel(ctx, run.id)
    return Done("The run is cancelled." if run.ended else "The run was asked to stop.")


def _run_as_seen(request: Request, decision: Decision) -> tuple[Context, Run]:
    """A page that still offers to approve a run must not send the draft that it has written."""
    ctx, run = named_run(request)
    if decision.about == "run" and run.status is not Status.WAITING:
        raise RoutinesError(f"The run awaits no approval any more; it is {run.verdict}.")
    return ctx, run


@action(Decision)
def approve(request: Request, decision: Decision) -> Done:
    ctx, run = _run_as_seen(request, decision)
    approved = inbox.approve(ctx, run.id)
    if isinstance(approved, Run):
        return Done(f"The run of {run.routine} is approved, and queued.")
    if lost := [m for m in approved if m.state in (Delivery.FAILED, Delivery.REFUSED)]:
        raise RoutinesError("\n".join(f"It did not reach {m.channel}: {m.error}." for m in lost))
    return Done(f"Sent to {', '.join(message.channel for message in approved)}.")


@action(Decision)
def deny(request: Request, decision: Decision) -> Done:
    ctx, run = _run_as_seen(request, decision)
    denied = inbox.deny(ctx, run.id)
    return Done("The run is denied." if isinstance(denied, Run) else "The draft is discarded.")


@action(Verdict)
def accept(request: Request, verdict: Verdict) -> Done:
    ctx, shown = proposal_as_seen(request, verdict.seen)
    done = review.accept(ctx, shown.routine, shown.item, squash=verdict.squash, seen=verdict.seen)
    merged = f"Merged {shown.branch} as {done.commit[:10]}."
    return Done("\n".join([merged, *done.remarks]))


@action(Verdict)
def reject(request: Request, verdict: Verdict) -> Done:
    ctx, shown = proposal_as_seen(request, verdict.seen)
    done = review.reject(ctx, shown.routine, shown.item, reason=verdict.reason, seen=verdict.seen)
    dropped = f"Rejected {shown.branch}, which was at {done.commit[:10]}."
    return Done("\n".join([dropped, *done.remarks]))


@action(Nothing)
def mark_all_read(request: Request, _: Nothing) -> Done:
    count = sum(map(inbox.mark_all_read, site_of(request).projects()))
    return Done(f"Marked {counted(count, 'run')} as read.")


@action(Nothing)
def start_daemon(request: Request, _: Nothing) -> Done:
    administration.start_daemon(site_of(request).store)
    return Done("The daemon is running.")


@action(Resumption)
def resume(request: Request, asked: Resumption) -> Done:
    resumed = administration.resume(site_of(request).store, clock.now(), asked.only)
    return Done("\n".join(administration.describe_resumption(*resumed)))


@action(Nothing)
def log_out(request: Request, _: Nothing) -> Done:
    log_out_everywhere(site_of(request).store)
    return Done(go="/")
