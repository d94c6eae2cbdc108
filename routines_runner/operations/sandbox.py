"""`sandbox install` and `sandbox check`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from routines_runner.definition.document import compose
from routines_runner.definition.library import Library
from routines_runner.engines.command import SHELL
from routines_runner.errors import RoutinesError
from routines_runner.models.outcomes import warning_lines
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.project import Project
from routines_runner.models.runs import Run
from routines_runner.models.triggers import Trigger
from routines_runner.models.work import Start
from routines_runner.repo.git import git_of
from routines_runner.run.attempt import execute
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.meter import AllowanceMeter
from routines_runner.sandbox import cache, diagnosis, promises, runtime
from routines_runner.settings import Settings, load_settings
from routines_runner.system import clock, processes, trash
from routines_runner.system.programs import run_program
from routines_runner.views.doctor import Finding, Health

_NAME = "sandbox-check"
_SECONDS = 120


def install() -> str:
    verb = "Installed" if runtime.install() else "There is already"
    return f"{verb} sandbox-runtime {runtime.version()} in {runtime.folder()}."


def require_working() -> None:
    if trouble := diagnosis.trouble(load_settings()):
        raise runtime.SandboxError(trouble)


def check() -> list[Finding]:
    """Make every try in a real sandboxed run, and again outside, to show that it can succeed."""
    require_working()
    with ExitStack() as stack:
        top = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))).resolve()
        project = Project(str(top), git_dir=str(top / ".git"))
        git = git_of(project)
        git("init", "-q", "--template=", "--initial-branch=main")
        git("commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "Begin")
        stack.callback(cache.remove_all, project)
        targets = stack.enter_context(promises.targets(top))
        script = promises.script(targets)
        settings = load_settings()
        settings = Settings(env=settings.env | targets.inherited)
        result = _run_inside(project, settings, script, targets.allowed_hosts)
        env = os.environ | settings.env | {"TMPDIR": str(top)}
        outside = run_program([SHELL, "-c", script], _SECONDS, env, top).stdout
    if promises.FINISHED not in result.answer:
        said = " ".join([result.outcome.summary, *warning_lines(result.warnings)])
        raise RoutinesError(f"the trial run failed: {said}")
    return list(_findings(result.answer.split("\n"), outside.split("\n")))


def _run_inside(project: Project, settings: Settings, script: str, hosts: list[str]) -> RunResult:
    project.routines.mkdir(parents=True)
    keys = {"command": script, "worktree": True, "sandbox": True, "network": hosts}
    (project.routines / f"{_NAME}.md").write_text(compose(keys, ""), encoding="utf-8")
    now = clock.now()
    log = str(project.root / "check.log")
    run = Run(
        project=project.id,
        routine=_NAME,
        trigger=Trigger.MANUAL,
        occurrence="",
        due_at=now,
        not_before=now,
        attempts=1,
        log=log,
    )
    routine = replace(Library(project, settings).require(_NAME).valid(), timeout=_SECONDS)
    start = Start("main", git_of(project)("rev-parse", "HEAD"))
    plan = RunPlan(
        run=run,
        project=project,
        routine=routine,
        origin="",
        settings=settings,
        now=now,
        start=start,
    )
    folder = AttemptFolder(run)
    with ExitStack() as stack:
        stack.callback(trash.empty)
        stack.callback(folder.remove)
        stack.enter_context(folder.try_lock() or ExitStack())
        stack.enter_context(processes.leaving_nothing(run.mark))
        return execute(plan, folder, AllowanceMeter(None))


def _findings(inside: list[str], outside: list[str]) -> Iterator[Finding]:
    for one in promises.actions():
        worked = one.name in inside
        if not (worked or one.name in outside):
            yield Finding(Health.NOTE, one.name, "not tried, as it fails outside the sandbox too")
        elif worked != one.is_allowed:
            yield Finding(Health.PROBLEM, one.name, "it worked" if worked else "it failed")
        else:
            yield Finding(Health.OK, one.name, "allowed" if worked else "refused")
