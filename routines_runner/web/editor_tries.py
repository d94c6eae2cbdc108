"""The editor's Try: it says what that may cost, and then runs the unsaved text."""

from msgspec import Struct
from starlette.requests import Request

from routines_runner.definition.loading import Definition
from routines_runner.definition.overrides import Overrides
from routines_runner.operations import replays, tries
from routines_runner.store.context import Context
from routines_runner.views import descriptions
from routines_runner.views.pages import editor
from routines_runner.web.actions import action
from routines_runner.web.editor import Draft
from routines_runner.web.rendering import render
from routines_runner.web.site import named_project


class Asked(Draft):
    like: str = ""  # a past run, or none for today's work
    force: bool = False
    sandbox: bool = False


class Offer(Struct):
    dialog: str


class Started(Struct):
    run: str


@action(Draft)
def offer(request: Request, draft: Draft) -> Offer:
    ctx = named_project(request)
    routine = _valid(ctx, draft).valid()
    past = editor.past_runs(ctx, routine.name)
    price = descriptions.about_the_price(routine, ctx.settings)
    return Offer(render("try_offer.html", routine=routine, past=past, about_the_price=price))


@action(Asked)
def start(request: Request, asked: Asked) -> Started:
    ctx = named_project(request)
    wish = tries.Wish(
        like=[replays.named_run(ctx, asked.like)] if asked.like else (),
        force=asked.force,
        overrides=Overrides(sandbox=asked.sandbox),
    )
    return Started(tries.start(ctx, _valid(ctx, asked), wish).id)


def _valid(ctx: Context, draft: Draft) -> Definition:
    review = draft.reviewed(ctx)
    review.require_valid()
    return review.definition
