"""Give a new pull request the labels, reviewers and auto-merge that `pull_request` asks for."""

from collections.abc import Callable

from routines_runner.errors import RoutinesError
from routines_runner.models.records import Proposal
from routines_runner.models.routine import PullOptions
from routines_runner.repo.pull_request import PullRequest
from routines_runner.store.context import Context


def shape_pull_request(
    ctx: Context, proposal: Proposal, url: str, options: PullOptions
) -> list[str]:
    """Return what GitHub refused. One refusal keeps nothing else from being done."""
    pull, remarks = PullRequest(ctx.forge(), url), []
    if options.auto_merge and options.draft:
        ctx.store.follow_ups.update(proposal, auto_merge_due=True)
    steps: tuple[tuple[object, str, Callable[[], None]], ...] = (
        (options.labels, "its labels were not added", lambda: pull.label(options.labels)),
        (options.reviewers, "no review was requested", lambda: pull.ask_for(options.reviewers)),
        (options.auto_merge and not options.draft, "auto-merge is off", pull.enable_auto_merge),
    )
    for wanted, failure, step in steps:
        try:
            if wanted:
                step()
        except RoutinesError as error:
            remarks.append(f"{url} is open, but {failure}: {error}")
    return remarks
