"""A check-up of everything that automatic runs depend on. It needs no daemon."""

import os
from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path

from msgspec import Struct

from routines_runner.daemon import health, service
from routines_runner.engines import ENGINES
from routines_runner.errors import RoutinesError, command
from routines_runner.executors.workers import current_roster
from routines_runner.models.holds import describe_hold
from routines_runner.models.records import Delivery
from routines_runner.models.routine import Routine
from routines_runner.models.switch import OffReason, Switch
from routines_runner.repo.git import git_trouble
from routines_runner.repo.project import absence
from routines_runner.sandbox import diagnosis, tls
from routines_runner.scheduling.allocate import describe_pause
from routines_runner.scheduling.overview import Overview, Overviews, State
from routines_runner.scheduling.retention import kept_worktrees
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.system import clock, daemon_ipc, paths
from routines_runner.system.secrets import keychain_names, secrets_by_name
from routines_runner.system.text import counted
from routines_runner.team.membership import team_of
from routines_runner.views import alerts, notices, timer_environment
from routines_runner.views.engine_access import (
    EngineReport,
    Variables,
    find_engine,
    login_trouble,
    own_logins,
    tls_trouble,
)
from routines_runner.views.gh_access import GhAccess
from routines_runner.views.lookup import known_projects
from routines_runner.views.notices import describe_move


class Health(StrEnum):
    OK = "ok"
    NOTE = "note"
    PROBLEM = "problem"


class Finding(Struct, frozen=True):
    level: Health
    subject: str
    message: str


class _Use(Struct, frozen=True):
    """A valid routine. What it lacks is a problem if it is on, and otherwise only a note."""

    routine: Routine
    switch: Switch | None  # None if it is off


def examine(open_project: Callable[[], Context]) -> list[Finding]:
    """Check everything. A project that cannot be opened is a finding, and no error."""
    try:
        here = open_project()
        here.store.database.check_integrity()
        secrets_by_name()
    except RoutinesError as error:
        return [Finding(Health.PROBLEM, "set-up", str(error))]
    findings = [*_daemon(here), *_service(), *_keychain(), *_obstacles(here)]
    uses: list[_Use] = []
    for ctx in _this_one_first(here):
        if gone := absence(ctx.project):
            findings.append(Finding(Health.PROBLEM, "project", gone))
        elif overviews := Overviews(ctx).all():
            findings += _project(ctx, overviews)
            uses += _uses(overviews)
    local = [use for use in uses if not use.routine.runs_on]
    programs = [*_engines(here.settings, local), *_sandbox(here.settings, local)]
    said_once_for_all = {finding.message for finding in programs}
    findings = [finding for finding in findings if finding.message not in said_once_for_all]
    findings += programs
    findings += _tls(here.settings, local)
    findings += _fleet(here, uses)
    findings += _alerts(here)
    return findings


def _this_one_first(here: Context) -> list[Context]:
    known = known_projects(here.store, here.settings)
    return [here, *(ctx for ctx in known if ctx.project.id != here.project.id)]


def _uses(overviews: list[Overview]) -> Iterator[_Use]:
    for overview in overviews:
        if overview.routine:
            yield _Use(overview.routine, overview.switch if overview.enabled else None)


def _daemon(ctx: Context) -> Iterator[Finding]:
    if trouble := health.trouble():
        yield Finding(Health.PROBLEM, "daemon", trouble)
    elif pid := daemon_ipc.daemon_pid():
        yield Finding(Health.OK, "daemon", f"running (pid {pid})")
    elif ctx.store.needs_daemon():
        yield Finding(Health.PROBLEM, "daemon", "not running; run `routines daemon start`")
    else:
        yield Finding(Health.OK, "daemon", "not running, and nothing is enabled")
    for warning in timer_environment.machine_warnings(ctx.settings):
        yield Finding(Health.NOTE, "daemon", warning)


def _service() -> Iterator[Finding]:
    if lost := service.lost_program():
        message = f"it starts {lost}, which is gone; run `routines daemon install`"
        yield Finding(Health.PROBLEM, "service", message)
    elif service.is_installed():
        yield Finding(Health.OK, "service", f"installed at {service.service_file()}")
    else:
        message = "not installed, so the daemon stops at a reboot; run `routines daemon install`"
        yield Finding(Health.NOTE, "service", message)


def _keychain() -> Iterator[Finding]:
    names = keychain_names()
    if not names:
        return
    if trouble := timer_environment.keychain_trouble(names):
        yield Finding(Health.PROBLEM, "keychain", trouble)
    else:
        yield Finding(Health.OK, "keychain", f"unlocked, with {counted(len(names), 'secret')}")


def _obstacles(ctx: Context) -> Iterator[Finding]:
    """Find what keeps the runs of all projects from starting."""
    if pause := describe_pause(ctx.store):
        yield Finding(Health.PROBLEM, "pause", pause)
    for hold in ctx.store.holds.active(ctx.now).values():
        yield Finding(Health.PROBLEM, "hold", describe_hold(hold))
    fix = f"see {paths.daemon_log()}" if daemon_ipc.daemon_runs() else "start the daemon"
    for switch in notices.overdue(ctx):
        assert switch.next_due
        message = f"overdue since {clock.stamp(switch.next_due)}; {fix}"
        yield Finding(Health.PROBLEM, switch.routine, message)


def _project(ctx: Context, overviews: list[Overview]) -> Iterator[Finding]:
    project = ctx.project
    enabled = sum(overview.enabled for overview in overviews)
    about = f"{project.path}: {counted(len(overviews), 'routine')}, {enabled} enabled"
    yield Finding(Health.OK, "project", about)
    if not _can_write_in(project.logs):
        message = f"logs cannot be written; make {project.logs} a folder that you can write to"
        yield Finding(Health.PROBLEM, "project", message)
    if warning := timer_environment.folder_warning(project):
        yield Finding(Health.NOTE, "project", warning)
    if move := describe_move(ctx):
        yield Finding(Health.PROBLEM, "project", move)
    yield from _repository(ctx)
    yield from _github(ctx, overviews)
    holds = {describe_hold(hold) for hold in ctx.store.holds.all()}
    for overview in overviews:
        for finding in _routine(ctx, overview):
            if finding.message not in holds:  # which `_obstacles` reports once for all
                yield finding


def _can_write_in(folder: Path) -> bool:
    """Whether the folder can be written to, or else made."""
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def _routine(ctx: Context, overview: Overview) -> Iterator[Finding]:
    name = overview.name
    cannot_run = overview.state in (State.INVALID, State.HELD)
    for problem in overview.problems:
        is_grave = cannot_run or problem == overview.gate_fault or problem in overview.lacks
        yield Finding(Health.PROBLEM if is_grave else Health.NOTE, name, problem)
    if overview.switch and overview.enabled:
        yield from _switch(ctx, overview.switch)
    if overview.reason == OffReason.TOO_MANY_FAILURES:
        message = f"it switched itself off after failing; see {command('why', name)}"
        yield Finding(Health.PROBLEM, name, message)


def _switch(ctx: Context, switch: Switch) -> Iterator[Finding]:
    if warning := timer_environment.path_warning(switch):
        yield Finding(Health.NOTE, switch.routine, warning)
    team = team_of(ctx, switch.routine) if switch.shared else None
    if team and team.trouble:
        yield Finding(Health.PROBLEM, switch.routine, f"it claims no run, as {team.trouble}")


def _repository(ctx: Context) -> Iterator[Finding]:
    stored = ctx.store.projects.get(ctx.project.id)  # with the PATH that automatic runs get
    if ctx.project.git_dir and (trouble := git_trouble(stored or ctx.project)):
        yield Finding(Health.PROBLEM, "git", trouble)
    fix = command("-C", ctx.project.path, "gc", "--force")
    for worktree in kept_worktrees(ctx):
        message = f"{worktree.folder} is kept, as it has unsaved work; take that, then run {fix}"
        yield Finding(Health.NOTE, "worktree", message)


def _github(ctx: Context, overviews: list[Overview]) -> Iterator[Finding]:
    access = GhAccess(ctx)
    for use in _uses(overviews):
        if use.switch:
            for _, message in access.lacks(use.routine, use.switch.search_path):
                yield Finding(Health.PROBLEM, use.routine.name, message)
    if access.is_out_of_reach:
        yield Finding(Health.NOTE, "gh", "GitHub cannot be asked now, so its login was not tried")


def _engines(settings: Settings, uses: list[_Use]) -> list[Finding]:
    """Check the engines that are needed, once for each PATH and login, and then the others."""
    needed: dict[tuple[str, str | None, Variables], list[Routine]] = {}
    for use in uses:
        if use.switch and use.routine.is_agent:
            for there in map(use.routine.on, use.routine.choices):
                key = (there.engine, use.switch.search_path, own_logins(there))
                needed.setdefault(key, []).append(there)
    first_choices = {use.routine.engine for use in uses if use.switch}
    findings = []
    for (name, search_path, own), routines in needed.items():
        found = find_engine(name, settings, search_path, own)
        if_lacking = Health.PROBLEM if name in first_choices else Health.NOTE
        findings.append(_engine(name, settings, found, if_lacking))
        sandboxed = next((one for one in routines if one.sandbox and not one.runs_on), None)
        if found.login is None or sandboxed is None:
            continue
        if trouble := login_trouble(sandboxed, settings, search_path):
            findings.append(Finding(if_lacking, name, trouble))

    named = {settings.engine, *(name for use in uses for name in use.routine.engines)}
    checked = {name for name, _, _ in needed}
    for name in sorted(named - checked):
        if name in ENGINES and name != "command":
            found = find_engine(name, settings, search_path=None)
            findings.append(_engine(name, settings, found, if_lacking=Health.NOTE))
    return list(dict.fromkeys(findings))


def _engine(name: str, settings: Settings, found: EngineReport, if_lacking: Health) -> Finding:
    engine = ENGINES[name]
    if found.executable is None:
        return Finding(if_lacking, name, engine.not_found(settings))
    program = f"{found.executable}, {found.version}"
    if found.login is None:
        return Finding(if_lacking, name, f"{program}, has no login; {engine.how_to_log_in}")
    return Finding(Health.OK, name, f"{program}, paid by {found.login}")


def _sandbox(settings: Settings, uses: list[_Use]) -> Iterator[Finding]:
    """Start the sandbox, once for each PATH that a routine in it is enabled with."""
    sandboxed = [use for use in uses if use.routine.sandbox]
    if not (sandboxed or settings.sandbox):
        return
    search_paths = {use.switch.search_path for use in sandboxed if use.switch}
    if_lacking = Health.PROBLEM if search_paths or settings.sandbox else Health.NOTE
    troubles = {diagnosis.trouble(settings, path) for path in search_paths or [""]}
    for trouble in troubles:
        if trouble:
            yield Finding(if_lacking, "sandbox", trouble)
        else:
            yield Finding(Health.OK, "sandbox", "it starts")


def _tls(settings: Settings, uses: list[_Use]) -> Iterator[Finding]:
    """Try TLS in the sandbox of each routine that is on, once for those that are alike in that."""
    troubles: dict[object, str | None] = {}
    for use in uses:
        if use.switch is None:
            continue
        key = (use.switch.search_path, tls.what_matters(use.routine))
        if key not in troubles:
            troubles[key] = tls_trouble(use.routine, settings, use.switch.search_path)
        if trouble := troubles[key]:
            yield Finding(Health.PROBLEM, use.routine.name, trouble)


def _fleet(ctx: Context, uses: list[_Use]) -> Iterator[Finding]:
    wanted = {use.routine.runs_on for use in uses if use.switch}
    labels = sorted(filter(None, wanted | ctx.store.runs.labels_waited_for()))
    if not (labels or ctx.settings.fleet):
        return
    roster = current_roster(ctx.store, ctx.settings, ctx.now)
    if roster.trouble:
        yield Finding(Health.PROBLEM if labels else Health.NOTE, "fleet", roster.trouble)
        return
    yield Finding(Health.OK, "fleet", counted(len(roster.workers), "worker"))
    for label in labels:
        if not any(label in worker.labels for worker in roster.workers):
            fix = f"start one with `routines worker --label {label}`"
            yield Finding(Health.PROBLEM, "fleet", f"no worker has the label {label}; {fix}")
    for worker in roster.workers:
        for engine, until in worker.paused.items():
            message = f"{engine} is paused there until {clock.stamp(until)}"
            yield Finding(Health.PROBLEM, worker.name, message)


def _alerts(ctx: Context) -> Iterator[Finding]:
    channels = alerts.channels_of_daemon(ctx.settings)
    for channel in channels:
        standing = alerts.standing(ctx.store, ctx.settings, channel)
        level = Health.OK if standing.is_proven else Health.NOTE
        yield Finding(Health.PROBLEM if standing.is_broken else level, "alerts", standing.sentence)
    if not channels:
        message = f"go nowhere; set [channels] and `alerts` in {paths.config_file()}"
        yield Finding(Health.NOTE, "alerts", message)
    for channel in ctx.settings.channels:
        latest = ctx.store.messages.latest_to(channel)
        if latest and latest.error and latest.state in (Delivery.FAILED, Delivery.PENDING):
            yield Finding(Health.PROBLEM, channel, f"its last message failed: {latest.error}")
