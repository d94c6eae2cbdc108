"""Run an attempt's processes in its workspace: each enclosed, logged and kept within the limits."""

import os
from collections.abc import Mapping

from routines_runner.engines.base import Invocation
from routines_runner.engines.command import SHELL
from routines_runner.engines.reader import describe_exit
from routines_runner.models.outcomes import CANNOT_RUN, Outcome, Reason, failed
from routines_runner.models.plan import RunPlan, Stop, setup_failed
from routines_runner.models.work import Work
from routines_runner.repo.git import interruptible
from routines_runner.run.limits import Limits
from routines_runner.run.log import RunLog
from routines_runner.run.process import Exit, Lines, Tail, Watch, run_process
from routines_runner.run.workspace import Workspace
from routines_runner.system.failure_lines import FailureLines

OUTPUT_BYTES = 4096


def search_path_of(plan: RunPlan) -> str:
    """Return the person's PATH. The routine's own could choose what runs in the engine's place."""
    return plan.settings.env.get("PATH") or plan.search_path or os.environ.get("PATH", os.defpath)


class Steps:
    def __init__(self, workspace: Workspace, log: RunLog, limits: Limits) -> None:
        self._workspace = workspace
        self._enclosure = workspace.enclosure
        self._routine = workspace.plan.routine
        self._log = log
        self._limits = limits
        self.cwd = workspace.root / self._routine.cwd
        self.env: dict[str, str] = {}  # as the steps would get it outside a sandbox

    def prepare(self, plan: RunPlan, env: Mapping[str, str]) -> Work | None:
        """Make the workspace and its enclosure ready. Return what a worktree starts from."""
        with interruptible(self._limits.enforce):
            work = self._workspace.prepare(self._log.note)
        self._require_folder(plan)
        self.env = self._workspace.environment(env) | {"PWD": str(self.cwd)}
        self._enclosure.open(plan, self._workspace.worktree, self.env, search_path_of(plan))
        return work

    def _require_folder(self, plan: RunPlan) -> None:
        if self.cwd.is_dir() and self.cwd.resolve().is_relative_to(self._workspace.root):
            return
        where = plan.start.base if plan.start else "the project"
        if self._routine.cwd == ".":
            raise setup_failed(f"{plan.project.prefix} is not in {where}; commit it there.")
        raise setup_failed(f"`cwd: {self._routine.cwd}` is not a folder in {where}; correct it.")

    def set_up(self) -> None:
        """Run `setup`, if there is one, and aim the later steps at this code. Raises `Stop`."""
        if command := self._routine.setup:
            with self._workspace.setting_up():
                stop = self._shell("setup", command, Reason.SETUP)
            if stop:
                raise stop
        redirected = self._workspace.redirected(self._enclosure.variables)
        for name, value in redirected.items():
            self._log.note(f"So that this copy's code is what gets tested, {name} is {value}.")
        self._enclosure.variables |= redirected

    def verify(self) -> Stop | None:
        """Run `verify`, and return what went wrong."""
        assert self._routine.verify
        return self._shell("verify", self._routine.verify, Reason.VERIFY)

    def _shell(self, key: str, command: str, reason: Reason) -> Stop | None:
        redact = self._log.redact
        tail = Tail(redact, OUTPUT_BYTES)
        failure = FailureLines()

        def take(text: str) -> None:
            self._log.write(key, text)
            tail.add(text)
            failure.add(text)

        if not self.cwd.is_dir():
            return Stop(failed(reason, f"`{key}` cannot run, as its folder has gone: {self.cwd}"))
        self._log.note(f"Running `{key}`: {command}")
        out = Lines(take, redact)
        err = Lines(take, redact)
        exit = self.run([SHELL, "-c", command], None, "", out, err, self._overrun)
        if not (exit.stopped or exit.code):
            return None
        output = failure.ahead_of(tail.text)
        outcome = failed(reason, f"`{key}` {describe_exit(exit.code, output)}")
        # A run's exit code is its engine's, unless it must tell that the machine lacks a program.
        code = exit.code if exit.code in CANNOT_RUN else None
        return Stop(exit.stopped or outcome, output, code)

    def _overrun(self, silence: float) -> Outcome | None:
        return self._limits.overrun()

    def run(
        self,
        argv: list[str],
        engine: Invocation | None,
        stdin: str,
        out: Lines,
        err: Lines,
        watch: Watch,
    ) -> Exit:
        """Run one process. `engine` is given for the engine's own."""
        if outcome := self._limits.overrun():
            return Exit(None, outcome)
        step = self._enclosure.command(argv, self.cwd, engine)
        is_agent = engine is not None and self._routine.is_agent
        exit = run_process(
            step.argv,
            cwd=step.cwd,
            env=step.env,
            stdin=stdin,
            stdout=out,
            stderr=err,
            watch=watch,
            has_lifeline=is_agent,
            is_agent=is_agent,
        )
        for remark in self._enclosure.after_step(exit.stopped):
            self._log.note(remark)
        return exit
