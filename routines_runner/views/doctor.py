"""A check-up of everything that automatic runs depend on. It needs no daemon."""

import os
from collections.abc import Callable, Iterator
from enum import StrEnum

from msgspec import Struct

from routines_runner.daemon import environment, health, service
from routines_runner.engines import ENGINES
from routines_runner.errors import RoutinesError, command
from routines_runner.executors.workers import current_roster
from routines_runner.messages.channels import alert_channels
from routines_runner.models.holds import describe_hold
from routines_runner.models.records import Delivery
from routines_runner.models.routine import Routine
from routines_runner.models.switch import OffReason
from routines_runner.repo.git import git_trouble
from routines_runner.repo.project import absence
from routines_runner.run.variables import engine_environment
from routines_runner.sandbox import diagnosis
from routines_runner.scheduling.allocate import describe_pause
from routines_runner.scheduling.overview import Overview, Overviews, State
from routines_runner.scheduling.retention import kept_worktrees
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.system import clock, daemon_ipc, paths
from routines_runner.system.environment import matches_any
from routines_runner.system.secrets import keychain_names, secrets_by_name
from routines_runner.system.text import counted
from routines_runner.team.membership import team_of
from routines_runner.views import notices, timer_environment
from routines_runner.views.lookup import known_projects
from routines_runner.views.notices import describe_move

Variables = tuple[tuple[str, str], ...]


class Health(StrEnum):
    OK = "ok"
    NOTE = "note"
    PROBLEM = "problem"


class Finding(Struct, frozen=True):
    level: Health
    subject: str
    message: str


class EngineReport(Struct, frozen=True):
    executable: str | None
    version: str | None = None
    login: str | None = None


def examine(open_project: Callable[[], Context]) -> list[Finding]:
    """Check everything. A project that cannot be opened is a finding, and no error."""
    try:
        here = open_project()
        here.store.database.check_integrity()
        secrets_by_name()
    except RoutinesError as error:
        return [Finding(Health.PROBLEM, "set-up", str(error))]
    known = known_projects(here.store, here.settings)
    projects = [ctx for ctx in known if ctx.project.id != here.project.id]
    findings = [*_daemon(here), *_keychain(), *_restraints(here)]
    routines = []
    for ctx in (here, *projects):
        if gone := absence(ctx.project):
            findings.append(Finding(Health.PROBLEM, "project", gone))
        elif overviews := Overviews(ctx).all():
            findings += _project(ctx, overviews)
            routines += overviews
    local = [r for r in routines if not (r.routine and r.routine.runs_on)]
    findings += [*_engines(here.settings, local), *_sandbox(here.settings, local)]
    return [*findings, *_fleet(here, routines), *_alerts(here)]


def find_engine(
    name: str, settings: Settings, search_path: str | None, own: Variables = ()
) -> EngineReport:
    """Find an engine as an automatic run would. `own` are the logins that its routine brings."""
    inherited = environment.of_daemon() | ({"PATH": search_path} if search_path else {})
    engine = ENGINES[name]
    env = engine_environment(name, settings, inherited, secrets_by_name())
    executable = engine.find(settings, env.get("PATH"))
    if executable is None:
        return EngineReport(None)
    env |= dict(own)
    return EngineReport(executable, engine.version(executable, env), engine.login(executable, env))


def own_logins(routine: Routine) -> Variables:
    """Return what the routine's `env` and `secrets` say about who pays."""
    own = routine.env | {n: v for n, v in secrets_by_name().items() if n in routine.secrets}
    logins = ENGINES[routine.engine].login_variables
    return tuple((name, value) for name, value in own.items() if matches_any(name, logins))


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
    if lost := service.lost_program():
        message = f"it starts {lost}, which is gone; run `routines daemon install`"
        yield Finding(Health.PROBLEM, "service", message)
    elif service.is_installed():
        yield Finding(Health.OK, "service", f"installed at {service.service_file()}")
    else:
        message = "not installed, so the daemon stops at a reboot; run `routines daemon install`"
        yield Finding(Health.NOTE, "service", message)


def _keychain() -> Iterator[Finding]:
    if not (names := keychain_names()):
        return
    if trouble := timer_environment.keychain_trouble(names):
        yield Finding(Health.PROBLEM, "keychain", trouble)
    else:
        yield Finding(Health.OK, "keychain", f"unlocked, with {counted(len(names), 'secret')}")


def _restraints(ctx: Context) -> Iterator[Finding]:
    if pause := describe_pause(ctx.store):
        yield Finding(Health.PROBLEM, "pause", pause)
    for hold in ctx.store.holds.active(ctx.now).values():
        yield Finding(Health.PROBLEM, "hold", describe_hold(hold))
    fix = f"see {paths.daemon_log()}" if daemon_ipc.daemon_runs() else "start the daemon"
    for switch in notices.overdue(ctx):
        assert switch.next_due
        message = f"overdue since {clock.stamp(switch.next_due)}; {fix}"
        yield Finding(Health.PROBLEM, switch.routine, message)


def _project(ctx: Context, routines: list[Overview]) -> Iterator[Finding]:
    project = ctx.project
    enabled = sum(routine.enabled for routine in routines)
    about = f"{project.path}: {counted(len(routines), 'routine')}, {enabled} enabled"
    yield Finding(Health.OK, "project", about)
    nearest = next(f for f in (project.logs, *project.logs.parents) if f.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        message = f"logs cannot be written; make {project.logs} a folder that you can write to"
        yield Finding(Health.PROBLEM, "project", message)
    if warning := timer_environment.folder_warning(project):
        yield Finding(Health.NOTE, "project", warning)
    if move := describe_move(ctx):
        yield Finding(Health.PROBLEM, "project", move)
    yield from _repository(ctx)
    holds = set(map(describe_hold, ctx.store.holds.all()))  # these are reported once, above
    for routine in routines:
        for problem in (p for p in routine.problems if p not in holds):
            grave = routine.state in (State.INVALID, State.HELD) or problem == routine.gate_fault
            yield Finding(Health.PROBLEM if grave else Health.NOTE, routine.name, problem)
        switch = routine.switch if routine.enabled else None
        if switch and (warning := timer_environment.path_warning(switch)):
            yield Finding(Health.NOTE, routine.name, warning)
        if switch and switch.shared and (team := team_of(ctx, routine.name)) and team.trouble:
            yield Finding(Health.PROBLEM, routine.name, f"it claims no run, as {team.trouble}")
        if routine.reason == OffReason.TOO_MANY_FAILURES:
            message = f"it switched itself off after failing; see {command('why', routine.name)}"
            yield Finding(Health.PROBLEM, routine.name, message)


def _repository(ctx: Context) -> Iterator[Finding]:
    stored = ctx.store.projects.get(ctx.project.id)  # with the PATH that automatic runs get
    if ctx.project.git_dir and (trouble := git_trouble(stored or ctx.project)):
        yield Finding(Health.PROBLEM, "git", trouble)
    fix = command("-C", ctx.project.path, "gc", "--force")
    for worktree in kept_worktrees(ctx):
        message = f"{worktree.folder} is kept, as it has unsaved work; take that, then run {fix}"
        yield Finding(Health.NOTE, "worktree", message)


def _engines(settings: Settings, routines: list[Overview]) -> Iterator[Finding]:
    """Check each engine, once for every PATH and login that a routine brings."""
    needed = {
        (r.routine.engine, r.switch.search_path, own_logins(r.routine)): Health.PROBLEM
        for r in routines
        if r.routine and r.routine.is_agent and r.switch and r.enabled
    }
    named = (engine for r in routines if r.routine for engine in r.routine.engines)
    others = {settings.engine, *named} & ENGINES.keys()
    others -= {"command", *(name for name, *_ in needed)}
    wanted = needed | {(name, "", ()): Health.NOTE for name in sorted(others)}
    findings = []
    for (name, search_path, own), level in wanted.items():
        engine = ENGINES[name]
        found = find_engine(name, settings, search_path, own)
        if found.executable is None:
            findings.append(Finding(level, name, engine.not_found(settings)))
        elif found.login is None:
            message = f"{found.executable}, {found.version}, has no login; {engine.how_to_log_in}"
            findings.append(Finding(level, name, message))
        else:
            message = f"{found.executable}, {found.version}, paid by {found.login}"
            findings.append(Finding(Health.OK, name, message))
    return iter(dict.fromkeys(findings))


def _sandbox(settings: Settings, routines: list[Overview]) -> Iterator[Finding]:
    users = [r for r in routines if r.routine and r.routine.sandbox]
    if not (users or settings.sandbox):
        return
    search_paths = {r.switch.search_path for r in users if r.switch and r.enabled}
    level = Health.PROBLEM if search_paths or settings.sandbox else Health.NOTE
    for trouble in {diagnosis.trouble(settings, path) for path in search_paths or [""]}:
        yield Finding(level if trouble else Health.OK, "sandbox", trouble or "it starts")


def _fleet(ctx: Context, routines: list[Overview]) -> Iterator[Finding]:
    wanted = {r.routine.runs_on for r in routines if r.routine and r.enabled}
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
    if channels := alert_channels(ctx.settings):
        yield Finding(Health.OK, "alerts", f"go to {', '.join(channels)}")
    else:
        message = f"go nowhere; set [channels] and `alerts` in {paths.config_file()}"
        yield Finding(Health.NOTE, "alerts", message)
    for channel in ctx.settings.channels:
        latest = ctx.store.messages.latest_to(channel)
        if latest and latest.state is Delivery.FAILED:
            yield Finding(Health.PROBLEM, channel, f"its last message failed: {latest.error}")
