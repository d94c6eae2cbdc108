"""The templates, and the words that they use for times and amounts."""

from functools import partial
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse

from routines_runner.cadence.durations import format_duration
from routines_runner.models.routine import Triggers
from routines_runner.models.steps import without_advice
from routines_runner.operations import verbs
from routines_runner.system import clock, reader
from routines_runner.system.text import clean, counted, dollars, one_line
from routines_runner.views import descriptions
from routines_runner.views.attention import Need
from routines_runner.views.lookup import project_label
from routines_runner.views.pages.diffs import FileDiff
from routines_runner.views.pages.frame import frame
from routines_runner.views.pages.standing import Health
from routines_runner.web import markup, site, zone
from routines_runner.web.answers import BUTTONS, in_words
from routines_runner.web.site import site_of


def when_it_fires(triggers: Triggers) -> str:
    return _capital(descriptions.when(triggers))


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _as_text(value: object) -> object:
    return clean(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_TEMPLATES = Environment(
    loader=PackageLoader("routines_runner.web"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_as_text,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    capital=_capital,
    code=markup.code,
    counted=counted,
    dollars=dollars,
    duration=format_duration,
    in_words=in_words,
    iso=clock.iso,
    local=reader.local,
    log_time=zone.log_time,
    markdown=markup.markdown,
    one_line=one_line,
    sentence=markup.sentence,
    short_time=clock.stamp,
    summary_of=markup.summary_of,
    tone=markup.tone,
    typed=markup.typed,
    without_advice=without_advice,
    when_it_fires=when_it_fires,
)
_TEMPLATES.globals.update(
    BUTTONS=BUTTONS,
    Health=Health,
    Need=Need,
    SPEAKERS=descriptions.SPEAKERS,
    entry_url=site.entry_url,
    labels=verbs.labels,
    routine_url=site.routine_url,
    run_url=site.run_url,
    proposal_url=site.proposal_url,
    zone_name=zone.name,
)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def lines(request: Request, file: FileDiff) -> HTMLResponse:
    """Render some of a file's lines, for a page that did not come with them."""
    return HTMLResponse(render("lines.html", file=file, source=request.url.path))


def page(request: Request, template: str, **values: object) -> HTMLResponse:
    """Render a template inside the frame that every page has."""
    now = clock.now()
    around = frame(site_of(request).store, site_of(request).settings(), now)

    def with_query(**changes: object) -> str:
        return f"?{urlencode({**request.query_params, **changes})}"

    html = render(
        template,
        now=now,
        troubles=around.troubles,
        running=around.running,
        awaiting=around.awaiting,
        merges=site_of(request).merges,
        with_query=with_query,
        project_label=partial(project_label, among=around.projects),
        several_projects=len(around.projects) > 1,
        **values,
    )
    return HTMLResponse(html)
