"""One attempt, from its plan to its result: worktree, setup, agent, verify, save."""

import time
from contextlib import ExitStack, closing, suppress

from msgspec.structs import replace

from routines_runner.cadence.durations import format_duration
from routines_runner.engines import ENGINES
from routines_runner.engines.command import SHELL
from routines_runner.engines.reader import Kind, Reader, describe_exit
from routines_runner.errors import RoutinesError
from routines_runner.models.plan import RunPlan, RunResult, Stop, setup_failed
from routines_runner.models.runs import Outcome, Reason, Status, failed
from routines_runner.models.work import Work
from routines_runner.run import prompt, workspace
from routines_runner.run.answer import judge, read_answer
from routines_runner.run.capped_file import CappedFile
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.log import PROMPT, RunLog, plan_fields
from routines_runner.run.process import Exit, Lines, Tail, Watch, run_process
from routines_runner.run.variables import run_environment
from routines_runner.system import paths, processes
from routines_runner.system.text import clean, head, one_line

GRACE_SECONDS = 5  # for an agent that has given its result to exit
_LINGERED = Outcome(Status.SUCCEEDED, None, "It gave its result but did not exit, and was ended.")
_LONGEST_EVENT = 8_000_000
_ANSWER_BYTES = 256_000
_OUTPUT_BYTES = 4096


def execute(plan: RunPlan, folder: AttemptFolder, obstacle: Stop | None = None) -> RunResult:
    """`obstacle` is a failure met before this point, which still needs a log."""
    assert plan.run.log
    try:
        log = RunLog(plan.project, plan.run.log)
    except OSError as error:
        return setup_failed(
            f"The log cannot be written ({error.strerror}: {error.filename}); "
            f"make {plan.project.logs} a folder that you can write to."
        ).result
    with closing(log):
        attempt = _Attempt(plan, folder, log)
        try:
            result = attempt.perform(obstacle)
        except Stop as stop:
            result = stop.result
        except (RoutinesError, OSError) as error:
            result = setup_failed(f"It could not start: {error}").result
        summary = one_line(log.redact(clean(result.outcome.summary)), 1000)
    return conclude(plan, folder, replace(result, outcome=replace(result.outcome, summary=summary)))


def conclude(plan: RunPlan, folder: AttemptFolder, result: RunResult) -> RunResult:
    """End what is still running and save the work. Recovery calls this for a dead supervisor."""
    processes.sweep(plan.run.mark)
    result = replace(result, usage=folder.usage.read() or result.usage)
    if not (plan.routine.worktree and plan.project.git_dir):
        return result
    work, warning = workspace.save_and_remove(plan, folder, result.outcome.summary)
    outcome = workspace.check_paths(plan, work, result.outcome)
    if work and work.kept_folder and not work.commit and outcome.status is Status.SUCCEEDED:
        outcome = failed(Reason.ERROR, outcome.summary)
    if warning:
        outcome = replace(outcome, summary=f"{outcome.summary} Warning: {warning}.")
    permanent = result.permanent or bool(work and work.kept_folder)
    return replace(result, outcome=outcome, work=work, permanent=permanent)


class _Attempt:
    def __init__(self, plan: RunPlan, folder: AttemptFolder, log: RunLog) -> None:
        self.plan, self.routine, self.folder, self.log = plan, plan.routine, folder, log
        self.engine = ENGINES[plan.routine.engine]
        self.deadline = time.monotonic() + plan.routine.timeout  # which stands still in sleep
        self.root = workspace.worktree_of(plan).folder if plan.start else plan.project.root
        self.cwd = self.root / plan.routine.cwd
        self.env: dict[str, str] = {}

    def perform(self, obstacle: Stop | None) -> RunResult:
        executable = self._open(obstacle)
        text = self._prompt(self._enter_directory())
        if text.strip():
            self.log.write(PROMPT, text)
        if self.routine.setup and (stop := self._step("setup", self.routine.setup, Reason.SETUP)):
            raise stop
        result = self._run_engine(executable, text)
        if self.routine.is_agent:
            with suppress(OSError):
                self.folder.usage.write(result.usage)
        verify = self.routine.verify if result.outcome.status is Status.SUCCEEDED else None
        if verify and (stop := self._step("verify", verify, Reason.VERIFY)):
            return replace(result, outcome=stop.result.outcome, diagnostics=stop.result.diagnostics)
        return result

    def _open(self, obstacle: Stop | None) -> str:
        """Start the log, and find the engine."""
        executable = version = None
        try:
            self.env, self.log.redact = run_environment(self.plan)
            executable = self.engine.find(self.plan.settings, self.env.get("PATH"))
            if executable and self.routine.is_agent and self.plan.run.attempts == 1:
                version = self.engine.version(executable, self.env)
        finally:
            self.log.header(plan_fields(self.plan, self.cwd, version))
            self.log.begin_attempt(self.plan.run.attempts)
        if obstacle:
            if obstacle.result.diagnostics:
                self.log.write(Kind.STDERR, obstacle.result.diagnostics)
            raise obstacle
        if executable is None:
            raise Stop(failed(Reason.ENGINE_MISSING, self.engine.not_found(self.plan.settings)))
        return executable

    def _enter_directory(self) -> Work | None:
        work = None
        if start := self.plan.start:
            for remark in start.remarks:
                self.log.note(remark)
            work = workspace.prepare(self.plan, start, self.folder)
            # Without its `.git` file, git must not go on to find a repository further up.
            self.env["GIT_CEILING_DIRECTORIES"] = str(self.root.parent)
        if not (self.cwd.is_dir() and self.cwd.resolve().is_relative_to(self.root)):
            where = self.plan.start.base if self.plan.start else "the project"
            raise setup_failed(f"`cwd: {self.routine.cwd}` is not a folder in {where}; correct it.")
        self.env["PWD"] = str(self.cwd)
        return work

    def _prompt(self, work: Work | None) -> str:
        tip = work and work.start.proposal_tip
        if not (work and tip):
            return prompt.compose(self.plan)
        if work.continued:
            self.log.note(f"Continuing from the pending proposal, rebased on {work.start.base}.")
        else:
            self.log.note(
                f"The pending proposal conflicts with {work.start.base}, so this run starts "
                f"from the base. Its commits stay at {tip}."
            )
        pending = workspace.describe_pending(self.plan, work)
        return prompt.compose(self.plan, pending, conflict=not work.continued)

    def _step(self, key: str, command: str, reason: Reason) -> Stop | None:
        """Run `setup` or `verify`, and say what went wrong."""
        output = Tail(self.log.redact, _OUTPUT_BYTES)

        def take(text: str) -> None:
            self.log.write(key, text)
            output.add(text)

        if not self.cwd.is_dir():
            return Stop(failed(reason, f"`{key}` cannot run, as its folder has gone: {self.cwd}"))
        self.log.note(f"Running `{key}`: {command}")
        out, err = Lines(take, self.log.redact), Lines(take, self.log.redact)
        exit = self._run([SHELL, "-c", command], self.env, "", out, err, lambda _: self._overrun())
        if exit.stopped or exit.code:
            outcome = failed(reason, f"`{key}` {describe_exit(exit.code, output.text)}")
            return Stop(exit.stopped or outcome, output.text)
        return None

    def _run_engine(self, executable: str, text: str) -> RunResult:
        invocation = self.engine.invocation(self.plan, self.root, self.env)
        reader, redact = self.engine.reader(self.plan, self.root), self.log.redact
        stderr = Tail(redact, _OUTPUT_BYTES)

        def take_stderr(text: str) -> None:
            self.log.write(Kind.STDERR, text)
            reader.read_stderr(text)
            stderr.add(text)

        def take_stdout(text: str) -> None:
            if raw:
                raw.write(redact(text).encode())
            else:  # before the reader cuts it, which could leave half a secret
                text = redact(clean(text))
            for kind, shown in reader.read(text):
                self.log.write(kind, shown)

        with ExitStack() as stack:
            raw, stdout = None, Lines(take_stdout, redact)
            if self.routine.is_agent:
                raw = stack.enter_context(closing(CappedFile(paths.stream_file(self.plan.run.id))))
                stdout = Lines(take_stdout, redact, _LONGEST_EVENT)
            argv, env = [executable, *invocation.arguments], self.env | invocation.env
            exit = self._run(
                argv, env, text, stdout, Lines(take_stderr, redact), self._watch(reader)
            )
        return self._result(reader, exit, stderr.text)

    def _run(
        self, argv: list[str], env: dict[str, str], stdin: str, out: Lines, err: Lines, watch: Watch
    ) -> Exit:
        if outcome := self._overrun():
            return Exit(None, outcome)
        return run_process(
            argv, cwd=self.cwd, env=env, stdin=stdin, stdout=out, stderr=err, watch=watch
        )

    def _overrun(self) -> Outcome | None:
        if time.monotonic() > self.deadline:
            limit = format_duration(self.routine.timeout)
            return failed(
                Reason.TIMEOUT, f"Stopped after {limit}; raise `timeout` if it needs more."
            )
        return self.folder.interruption()

    def _watch(self, reader: Reader) -> Watch:
        patience, working_at = self.routine.idle_timeout, time.monotonic()

        def watch(silence: float) -> Outcome | None:
            nonlocal working_at
            if reader.fatal:
                return failed(reader.fatal.reason, reader.fatal.message)
            if reader.finished:
                over = time.monotonic() > min(working_at + GRACE_SECONDS, self.deadline)
                return _LINGERED if over else self.folder.interruption()
            working_at = time.monotonic()
            if patience and silence > patience:
                limit = format_duration(patience)
                return failed(
                    Reason.STALLED, f"Stopped after {limit} with no output (`idle_timeout`)."
                )
            return self._overrun()

        return watch

    def _result(self, reader: Reader, exit: Exit, stderr: str) -> RunResult:
        if exit.stopped is _LINGERED:
            self.log.note(_LINGERED.summary)
            exit = Exit(None)
        answer = read_answer(self.log.redact(clean(reader.answer)), with_notes=self.routine.memory)
        failure = None if exit.stopped else reader.fatal or reader.failure(exit.code, stderr)
        outcome = failure and failed(failure.reason, self.log.redact(failure.message))
        outcome = outcome or judge(self.routine, answer, reader.denied, reader.remedies)
        return RunResult(
            outcome=exit.stopped or outcome,
            exit_code=exit.code,
            answer=head(answer.text, _ANSWER_BYTES),
            usage=reader.usage,
            permanent=bool(failure and failure.permanent),
            resets_at=failure.resets_at if failure else None,
            notes=answer.notes,
            next_wish=answer.next,
        )
