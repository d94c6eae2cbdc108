"""How a button's request is read, and how the report of its operation goes back to the page."""

from collections.abc import Awaitable, Callable, Collection, Iterable
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from routines_runner.errors import JSON_ERRORS, RoutinesError, UsageError
from routines_runner.models.runs import Run
from routines_runner.models.steps import without_advice
from routines_runner.system.hiding import to_show
from routines_runner.views.report import Action, Report, Step
from routines_runner.web.site import read_body, routine_url, run_url

_BODY_BYTES = 8_000_000

Fields = TypeVar("Fields", bound=Struct)
Endpoint = Callable[[Request], Awaitable[Response]]


class Button(Struct, frozen=True):
    label: str
    url: str
    posts: bool = False  # otherwise it is a link


# An approval is given on the run's page, which shows what would be approved.
# A step that is not listed has its control on a page already, as a tick or a section.
BUTTONS = {
    Action.APPROVE: Button("Open the draft", "/runs/{run}"),
    Action.CANCEL: Button("Cancel the run", "/runs/{run}/cancel", posts=True),
    Action.ENABLE: Button("See what it may do", "{routine}"),
    Action.FOLLOW: Button("Follow the run", "/runs/{run}"),
    Action.LIFT_HOLD: Button("Lift the hold", "/resume", posts=True),
    Action.MEND: Button("Open its last run", "/runs/{run}"),
    Action.PUT_BACK: Button("Put the files back", "/runs/{run}/reject", posts=True),
    Action.REPLY: Button("Answer", "/runs/{run}"),
    Action.RESUME: Button("Resume", "/resume", posts=True),
    Action.SEE_CHANGES: Button("See the changes", "/runs/{run}"),
    Action.START_DAEMON: Button("Start the daemon", "/start-daemon", posts=True),
}


class Done(Struct):
    message: str = ""
    go: str | None = None  # the page to show next
    buttons: list[Button] = []
    more: str = ""  # what the message has folded away


class Nothing(Struct):
    pass


def action(fields: type[Fields]) -> Callable[[Callable[[Request, Fields], Struct]], Endpoint]:
    """Make an endpoint of a function that takes these fields as JSON, and answers in JSON."""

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


def present(report: Report[object], go: str | None = None) -> Done:
    """Answer with a report's sentences, and a button for each next step. Raise if it failed."""
    message = in_words(report)
    if report.failed:
        raise RoutinesError(message)
    return Done(message, go, buttons_for(report.steps))


def present_in_brief(report: Report[object], labels: Collection[str]) -> Done:
    """Answer as `present` does, but fold away the facts that have none of these labels."""
    brief = {label: lines for label, lines in report.facts.items() if label in labels}
    rest = {label: lines for label, lines in report.facts.items() if label not in labels}
    done = present(replace(report, facts=brief))
    return replace(done, more=in_words(Report(None, facts=rest)))


def in_words(report: Report[object]) -> str:
    """Return a report's sentences, which name no command for a next step."""
    return report.as_text(without_advice)


def open_run(report: Report[Run]) -> Done:
    """Go to the page of a run that has just started. That page tells all but the warnings."""
    return present(Report(None, warnings=report.warnings), run_url(report.result.id))


def buttons_for(steps: Iterable[Step]) -> list[Button]:
    return [_button_for(step) for step in steps if step.action in BUTTONS]


def _button_for(step: Step) -> Button:
    button = BUTTONS[step.action]
    url = button.url.format(run=step.run, routine=routine_url(step.project, step.name))
    return replace(button, url=url)
