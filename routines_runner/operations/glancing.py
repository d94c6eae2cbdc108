"""Catch up with the remote for a command that only shows things, and so must not wait for it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from routines_runner.models.steps import Line
from routines_runner.proposals.branch import pending_proposals, refresh_proposals
from routines_runner.proposals.news import News
from routines_runner.store.context import Context
from routines_runner.team import team_of_routine
from routines_runner.views import teams
from routines_runner.views.lookup import known_name
from routines_runner.views.times import relative

PATIENCE_SECONDS = 5


def at_proposals(projects: Sequence[Context], name: str | None = None) -> list[str]:
    """Refresh the projects' proposals, or one routine's. Return a notice for what was not heard.

    A name that is no routine's is passed over. The projects' remotes are asked at the same time.
    """
    asked = []
    for ctx in projects:
        routine = known_name(ctx, name) if name else None
        if routine or not name:
            asked.append((ctx, routine, News(ctx, PATIENCE_SECONDS)))
    with ThreadPoolExecutor(max(len(asked), 1)) as pool:
        questions = [
            pool.submit(news.ask_about, pending_proposals(ctx, routine))
            for ctx, routine, news in asked
        ]
    for question in questions:
        question.result()
    notices = []
    for ctx, routine, news in asked:
        refresh_proposals(ctx, routine, news)
        notices += _notices(ctx, news) or teams.unheard([ctx], routine)
    return notices


def at_routine(ctx: Context, name: str) -> list[str]:
    """Hear a routine's team, and refresh its proposals. Return a notice for what was not heard."""
    news = News(ctx, PATIENCE_SECONDS)
    team_of_routine(ctx, name).sync_if_in_reach(ctx, news)
    refresh_proposals(ctx, name, news)
    return _notices(ctx, news)


def at_team(ctx: Context, name: str) -> Sequence[Line]:
    """Sync a shared routine's memory. Return a warning if some of it has to wait."""
    news = News(ctx, PATIENCE_SECONDS)
    team = team_of_routine(ctx, name)
    warnings = team.sync_if_in_reach(ctx, news)
    if news.trouble:
        return [f"Warning: the team was not reached ({news.trouble}); the daemon keeps trying."]
    return warnings or team.lacks_room(ctx)


def _notices(ctx: Context, news: News) -> list[str]:
    if news.trouble is None:
        return []
    heard = news.last_heard()
    when = f"last heard {relative(min(heard, ctx.now), ctx.now)}" if heard else "not heard"
    cause = news.trouble.rstrip(".")
    return [f"The remote of {ctx.project.root.name} was {when}, so this may be behind: {cause}."]
