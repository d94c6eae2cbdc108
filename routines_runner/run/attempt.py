"""One attempt, from its plan to its result: worktree, setup, agent, verify, save."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, closing

from msgspec.structs import replace

from routines_runner.engines import ENGINES
from routines_runner.engines.base import with_interpreter
from routines_runner.engines.prices import priced
from routines_runner.engines.reader import Label
from routines_runner.errors import RoutinesError
from routines_runner.models.outcomes import Reason, Status, failed
from routines_runner.models.plan import RunPlan, RunResult, Stop, Usage, setup_failed
from routines_runner.models.routine import Deliver
from routines_runner.models.tool_calls import ToolCall
from routines_runner.models.work import Work
from routines_runner.repo.git import interruptible
from routines_runner.run import on_base, prompt, tool_calls
from routines_runner.run.asking import NOT_TAKEN, Requests
from routines_runner.run.blame import blame_machine, blame_sleep
from routines_runner.run.credentials import credentials_of
from routines_runner.run.engine_ending import EngineEnding
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.in_checkout import InCheckout
from routines_runner.run.in_scratch_worktree import InScratchWorktree
from routines_runner.run.in_worktree import InWorktree
from routines_runner.run.limits import LINGERED, Limits, with_cost
from routines_runner.run.log import PROMPT, RunLog, plan_fields
from routines_runner.run.login import Login
from routines_runner.run.meter import AllowanceMeter, Meter
from routines_runner.run.process import Exit, Lines, Tail
from routines_runner.run.raw_stream import RawStream
from routines_runner.run.steps import OUTPUT_BYTES, Steps, search_path_of
from routines_runner.run.variables import run_environment
from routines_runner.run.workspace import Workspace, describe_pending
from routines_runner.system import paths, power, processes
from routines_runner.system.text import one_line

_LONGEST_EVENT = 8_000_000


def execute(
    plan: RunPlan, folder: AttemptFolder, meter: Meter, obstacle: Stop | None = None
) -> RunResult:
    """Run the attempt. `obstacle` is a failure met before this point, which still needs a log."""
    asleep_before = power.time_asleep()
    result = blame_machine(plan, _execute(plan, folder, meter, obstacle))
    return blame_sleep(result, power.time_asleep() - asleep_before)


def end_unbegun(plan: RunPlan, folder: AttemptFolder, stop: Stop) -> RunResult:
    """End an attempt that was stopped before its first step. Only a failure gets a log."""
    if stop.result.outcome.status is Status.FAILED:
        return execute(plan, folder, AllowanceMeter(None), stop)
    return conclude(plan, folder, stop.result)


def _execute(
    plan: RunPlan, folder: AttemptFolder, meter: Meter, obstacle: Stop | None
) -> RunResult:
    assert plan.run.log
    try:
        log = RunLog(plan.project, plan.run.log)
    except OSError as error:
        return setup_failed(
            f"The log cannot be written ({error.strerror}: {error.filename}); "
            f"make {plan.project.logs} a folder that you can write to."
        ).result
    with closing(log):
        return _Attempt(plan, folder, log, meter).perform(obstacle)


def conclude(
    plan: RunPlan, folder: AttemptFolder, result: RunResult, given: Mapping[str, str] = {}
) -> RunResult:
    """End what is still running and save the work. Recovery calls this for a dead supervisor.

    `given` are the credentials that the attempt began with, which may have been renewed since.
    """
    processes.sweep(plan.run.mark)
    result = with_cost(result, folder)
    workspace = _workspace(plan, folder)
    result = result.with_warning(workspace.enclosure.take_down(plan))
    credentials = credentials_of(plan.routine, os.environ | plan.settings.env) | dict(given)
    return workspace.conclude(result, credentials)


def _workspace(plan: RunPlan, folder: AttemptFolder) -> Workspace:
    if plan.start is None:
        return InCheckout(plan)
    if plan.routine.deliver is Deliver.NONE:
        return InScratchWorktree(plan, plan.start, folder)
    return InWorktree(plan, plan.start, folder)


class _Attempt:
    def __init__(self, plan: RunPlan, folder: AttemptFolder, log: RunLog, meter: Meter) -> None:
        self.plan = plan
        self.routine = plan.routine
        self.folder = folder
        self.log = log
        self.engine = ENGINES[plan.routine.engine]
        self.limits = Limits(plan, folder, meter)
        self.workspace = _workspace(plan, folder)
        self.root = self.workspace.root
        self.enclosure = self.workspace.enclosure
        self.steps = Steps(self.workspace, log, self.limits)
        self.cwd = self.steps.cwd
        self.env: dict[str, str] = {}
        self.credentials: dict[str, str] = {}
        self.has_failed_verify = False
        self.has_asked_for_actions = False

    def perform(self, obstacle: Stop | None) -> RunResult:
        try:
            result = self._take_steps(obstacle)
        except Stop as stop:
            result = stop.result
        except (RoutinesError, OSError) as error:
            result = setup_failed(f"It could not start: {error}").result
        advice = self.enclosure.advice(result.outcome)
        summary = one_line(result.outcome.summary, 500 if advice else 1000)
        result = replace(result, outcome=replace(result.outcome, summary=summary))
        result = conclude(self.plan, self.folder, result.with_warning(advice), self.credentials)
        if self.has_asked_for_actions and result.outcome.status is not Status.SUCCEEDED:
            result = result.with_warning(NOT_TAKEN)
        if self.has_failed_verify:
            return on_base.compare(self.plan, result, self.env, self.log, self.limits)
        return result

    def _take_steps(self, obstacle: Stop | None) -> RunResult:
        program = self._open(obstacle)
        if self.plan.resume_session and self.plan.session_moved and not self.engine.sessions_move:
            self._start_fresh(f"{self.engine.name} cannot resume it in another folder")
        work = self.steps.prepare(self.plan, self.env)
        text = self._prompt(work)
        self.steps.set_up()
        if self.routine.setup:
            with interruptible(self.limits.enforce):
                self.workspace.after_setup()
        ending = self._run_engine(self.plan, program, text)
        if fault := ending.fault_of_session():
            self._start_fresh(fault)
            ending = self._run_engine(self.plan, program, self._prompt(work))
        result = ending.result(self.log.redact)
        self.has_asked_for_actions = bool(ending.answer.blocks)
        if self.routine.is_agent:
            self.limits.note_usage(result.usage)
        if result.outcome.status is Status.SUCCEEDED:
            result = self._with_requests(program, ending, result)
        if self.routine.verify and result.outcome.is_done:
            return self._verify(result)
        return result

    def _with_requests(
        self, program: list[str], ending: EngineEnding, result: RunResult
    ) -> RunResult:
        """Add the actions that it asks for. An agent gets one turn to correct invalid ones."""
        requests = Requests(self.plan)
        requests.read(ending.answer.blocks)
        correction = requests.correction()
        if correction and (again := self._one_more_turn(program, correction, result.usage)):
            result = replace(result, usage=again.usage.after(result.usage))
            self.limits.note_usage(result.usage)
            if stopped := self.folder.interruption():
                return replace(result, outcome=stopped)
            if not again.setback():
                requests.read(again.answer.blocks)
        return requests.added_to(result)

    def _one_more_turn(self, program: list[str], text: str, used: Usage) -> EngineEnding | None:
        """Carry on the agent's session. None if it has none, or has reached a limit."""
        plan = self.plan.carrying_on(priced(used))
        if not (plan.resume_session and plan.has_room_for_a_turn):
            return None
        self.limits.used_before = used
        self.log.write(PROMPT, text)
        try:
            return self._run_engine(plan, program, text)
        except Stop:  # `daily_budget` is spent, and the first answer stands
            return None

    def _verify(self, result: RunResult) -> RunResult:
        with self.workspace.verifying():
            stop = self.steps.verify()
        if stop is None:
            return result
        self.has_failed_verify = stop.result.outcome.reason is Reason.VERIFY
        return replace(
            result,
            outcome=stop.result.outcome,
            diagnostics=stop.result.diagnostics,
            exit_code=stop.result.exit_code or result.exit_code,
        )

    def _open(self, obstacle: Stop | None) -> list[str]:
        """Start the log, and return the words that start the engine."""
        try:
            self.env, self.log.redact = run_environment(self.plan)
            self.credentials = credentials_of(self.routine, self.env)
        finally:
            self.log.header(plan_fields(self.plan, self.cwd))
            self.log.begin_attempt(self.plan.run.attempts)
        if self.plan.run.fallback:
            self.log.note(self.plan.run.fallback)
        if obstacle:
            if obstacle.result.diagnostics:
                self.log.write(Label.STDERR, obstacle.result.diagnostics)
            raise obstacle
        search_path = search_path_of(self.plan)
        executable = self.engine.find(self.plan.settings, search_path)
        if executable is None:
            raise Stop(failed(Reason.ENGINE_MISSING, self.engine.not_found(self.plan.settings)))
        return with_interpreter(executable, search_path)

    def _start_fresh(self, cause: str) -> None:
        """Give up the session that was to be resumed."""
        self.log.note(f"Starting a fresh session in place of {self.plan.resume_session}: {cause}.")
        self.plan = self.plan.with_fresh_session()

    def _prompt(self, work: Work | None) -> str:
        text = self._compose(work)
        if text.strip():
            self.log.write(PROMPT, text)
        return text

    def _compose(self, work: Work | None) -> str:
        pending = describe_pending(self.plan, work) if work and self.routine.is_agent else None
        return prompt.compose(self.plan, self.cwd, pending)

    def _run_engine(self, plan: RunPlan, program: list[str], text: str) -> EngineEnding:
        """Run the agent or the command."""
        self.limits.check_budget()
        program = self.enclosure.admit_engine(program)
        invocation = self.engine.invocation(plan, self.root, self.steps.env)
        # The variables inside say where the engine keeps its sessions.
        reader = self.engine.reader(plan, self.root, self.enclosure.variables)
        redact = self.log.redact
        stderr = Tail(redact, OUTPUT_BYTES)
        login = Login(self.plan, self.steps.env, self.enclosure)

        def take_stderr(text: str) -> None:
            reader.read_stderr(text)
            if shown := reader.worth_showing(text):
                self.log.write(Label.STDERR, shown)
                stderr.add(shown)

        def take_stdout(text: str) -> None:
            if raw:
                raw.write(text)
            for entry in reader.read(text):
                if isinstance(entry, ToolCall):
                    tool_calls.record(self.plan.run, [entry], redact)
                    self.log.write(Label.TOOL, str(entry))
                else:
                    self.log.write(*entry)

        with ExitStack() as stack:
            stack.enter_context(login.in_use(self.limits.enforce))
            raw = None
            survivors = []
            stdout = Lines(take_stdout, redact)
            if self.routine.is_agent:
                file = paths.stream_file(self.plan.run.id)
                raw = stack.enter_context(closing(RawStream(file, redact)))
                stdout = Lines(take_stdout, redact, _LONGEST_EVENT)
                survivors = stack.enter_context(processes.noting_survivors(self.plan.run.mark))
            for file, content in invocation.files.items():
                file.parent.mkdir(exist_ok=True)
                stack.callback(file.unlink, missing_ok=True)
                file.write_text(content, encoding="utf-8")
            argv = [*program, *invocation.arguments]
            watch = login.tending(self.limits.watching(reader), reader)
            errors = Lines(take_stderr, redact)
            exit = self.steps.run(argv, invocation, text, stdout, errors, watch)
        reader.read_session()
        if exit.stopped is LINGERED:
            self.log.note(LINGERED.summary)
            exit = Exit(None)
        if self.routine.is_agent:
            survivors += self.enclosure.ended_with_step()
        failure = None
        if not exit.stopped:
            failure = reader.fatal or reader.failure(exit.code, stderr.text)
        return EngineEnding(plan, reader, exit, login.explain(failure), survivors)
