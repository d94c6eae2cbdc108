"""`run`: the owner's own command, which gets a request only on its input and in variables."""

import time

from routines_runner.actions.job import Job
from routines_runner.actions.scripts import require_untouched
from routines_runner.cadence.durations import format_duration
from routines_runner.engines.command import SHELL
from routines_runner.engines.reader import describe_exit
from routines_runner.errors import RoutinesError
from routines_runner.messages.failures import InDoubtError, RefusedError
from routines_runner.models.actions import RunCommand, argument_variable
from routines_runner.models.outcomes import Outcome, Reason, failed
from routines_runner.run.process import Lines, Tail, run_process
from routines_runner.system import known_secrets
from routines_runner.system.hiding import hidden
from routines_runner.system.text import last_line

_OUTPUT_BYTES = 2048
_TRY_LATER = 75  # as sendmail says it
_BY_A_SIGNAL = range(129, 193)  # as a shell reports its child's death


def run(action: RunCommand, job: Job) -> str:
    """Run the command in the owner's checkout, and return the last line that it printed."""
    require_untouched(job.ctx, job.run.routine, action.run)
    root = job.ctx.project.root
    env = job.environment() | _variables(action, job) | {"PWD": str(root)}
    redact = known_secrets.redactor()
    output = Tail(redact, _OUTPUT_BYTES)
    deadline = time.monotonic() + action.timeout

    def watch(silence: float) -> Outcome | None:
        return failed(Reason.TIMEOUT, "") if time.monotonic() > deadline else None

    exit = run_process(
        [SHELL, "-c", action.run],
        cwd=root,
        env=env,
        stdin=f"{job.text}\n",
        stdout=Lines(output.add, redact),
        stderr=Lines(output.add, redact),
        watch=watch,
        has_lifeline=True,
    )
    said = hidden(output.text)
    if exit.code == 0 and not exit.stopped:
        return last_line(said)
    if exit.stopped or exit.code is None:
        raise InDoubtError(f"its command took over {format_duration(action.timeout)}")
    cause = f"its command {describe_exit(exit.code, said)}".rstrip(".")
    if exit.code < 0 or exit.code in _BY_A_SIGNAL:
        raise InDoubtError(cause)
    if exit.code == _TRY_LATER:
        raise RefusedError(cause)
    raise RoutinesError(cause)


def _variables(action: RunCommand, job: Job) -> dict[str, str]:
    args = job.request.args
    item = job.run.request.item
    return {
        "ROUTINE_NAME": job.run.routine,
        "ROUTINE_RUN_ID": job.run.id,
        "ROUTINE_ITEM": hidden(item.text) if item else "",
        "ROUTINE_ACTION_ACCEPTED": "1" if job.message.action.is_accepted else "",
        "ROUTINE_ACTION_KEY": job.request.key,
        "ROUTINE_ACTION_TITLE": job.title,
        **{argument_variable(name): args.get(name, "") for name in action.args},
    }
