"""Run `gate` and `for_each`, which say whether there is work before anything is spent."""

import re
import time

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from routines_runner.cadence.durations import format_duration
from routines_runner.engines.command import SHELL
from routines_runner.engines.reader import describe_exit
from routines_runner.errors import RoutinesError
from routines_runner.models.outcomes import Outcome, Reason, failed, skipped
from routines_runner.models.plan import CouldNotLook, RunPlan, Stop, setup_failed
from routines_runner.models.runs import Item, Request, Run
from routines_runner.repo import gh_errors
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.process import Lines, Tail, run_process
from routines_runner.run.secrets import secrets_for
from routines_runner.system.item_ids import ids_for
from routines_runner.system.redactor import Redactor
from routines_runner.system.text import clean, describe_cut, first_lines, one_line

_GATE_OUTPUT_BYTES = 8192
_DIAGNOSTICS_BYTES = 4096
_LISTING_CHARACTERS = 4_000_000
_LONGEST_ITEM = 64_000
_TRY_LATER = 75
_CANNOT_TELL = (_TRY_LATER, 126, 127)
# The shell's own complaint. In a pipeline it is the only sign, as the last command's code counts.
_NOT_STARTED = re.compile(
    r"^\S*sh: .*: (?:(?:command )?not found|Permission denied)$", re.MULTILINE
)
_USES_GH = re.compile(r"\bgh ")
_EXPECTS_A_FAILURE = re.compile(r"\|\||(?<!\S)(!|if|until)\s")
_TIMED_OUT = failed(Reason.TIMEOUT, "")
_TOO_LONG = failed(Reason.SETUP, "`for_each` printed over 4 MB; have it list fewer at a time.")
# The start of a JSON array, or of an object that is spread over lines.
_UNSPLIT_JSON = re.compile(r'\[\s*(\{\s*".*|".*"\s*\]|\])?|\{')

Environment = tuple[dict[str, str], Redactor]  # the variables, and what hides their secrets


class Check(Struct, frozen=True):
    """How one of the commands went. The code is None if it ran out of time."""

    key: str
    command: str
    code: int | None
    stdout: str
    stderr: str
    description: str
    redact: Redactor

    @property
    def diagnostics(self) -> str:
        text = f"{self.description}\n{self.stderr}{self.stdout}"
        return self.redact.head(text, _DIAGNOSTICS_BYTES).strip()

    @property
    def cannot_tell(self) -> bool:
        return self.code is None or self.code < 0 or self.code in _CANNOT_TELL

    @property
    def says_yes(self) -> bool:
        """Whether it has succeeded, and not just because a pipeline hid that its `gh` failed."""
        return self.code == 0 and not (self.refusal or self.outage or self._printed_an_error)

    @property
    def fault(self) -> str | None:
        """What kept it from giving an answer, unless it chose to give none."""
        if self.refusal:
            return self.refusal
        if self.code in (0, _TRY_LATER):
            return None
        if complaint := _NOT_STARTED.search(self.stderr):
            return one_line(complaint[0])
        return self.description if self.cannot_tell else None

    @property
    def refusal(self) -> str | None:
        """What GitHub has turned its `gh` away with, and what to do about that."""
        for line, kind in self._complaints_of_gh():
            if kind is gh_errors.NotFoundError and self._takes_not_found_for_an_answer:
                continue
            if issubclass(kind, gh_errors.AccessError):
                return f"GitHub turns `{self.key}` away ({line}); {gh_errors.fix_for(kind)}"
        return None

    @property
    def outage(self) -> str | None:
        """Why its `gh` could not ask GitHub just now."""
        if self._has_dealt_with_failure:
            return None
        passing = (line for line, kind in self._complaints_of_gh() if kind in gh_errors.PASSING)
        return next(passing, None)

    @property
    def _has_dealt_with_failure(self) -> bool:
        """Whether it has given an answer, and was written with a failing command in mind."""
        has_answered = self.code == 0 and (self.key == "gate" or self.stdout.strip())
        return bool(has_answered and _EXPECTS_A_FAILURE.search(self.command))

    @property
    def _printed_an_error(self) -> bool:
        return bool(gh_errors.complaint_in(self.stdout)) and not self._has_dealt_with_failure

    @property
    def _takes_not_found_for_an_answer(self) -> bool:
        if self.key == "gate":
            return not self.cannot_tell  # as to "is it released?"
        return self.code == 0 and not self._printed_an_error

    def _complaints_of_gh(self) -> list[tuple[str, type[RoutinesError]]]:
        lines = self.stderr.splitlines()
        if not _USES_GH.search(self.command):  # a script that it runs still may
            lines = [line for line in lines if line.startswith("gh: ")]
        if printed := gh_errors.complaint_in(self.stdout):
            lines.append(printed)
        return [(one_line(line), gh_errors.kind_of(line)) for line in lines]


def ask_gate(plan: RunPlan, folder: AttemptFolder, environment: Environment, command: str) -> Check:
    return _check(plan, folder, environment, "gate", command, 2 * _GATE_OUTPUT_BYTES)


def pass_gate(plan: RunPlan, check: Check) -> Run:
    """Return the run with the gate's output, or with its diagnostics if it could not tell.

    Raises `Stop` if it is shut.
    """
    run = plan.run
    if check.says_yes:
        return replace(run, request=_with_output(run.request, check), diagnostics=None)
    if check.cannot_tell:
        if plan.routine.gate_fail_open:
            request = replace(run.request, gate_output="", gate_failed=True)
            return replace(run, request=request, diagnostics=check.diagnostics)
        summary = f"The gate could not tell, and `gate_fail_open` is off: {check.description}"
    elif check.refusal or check.outage:
        summary = _could_not_ask(check)
    elif check.fault:
        summary = f"The gate could not tell: {check.description}"
    else:
        answer = gh_errors.complaint_in(check.stdout) or check.description
        raise Stop(skipped(Reason.GATE, f"No work: {answer}"), check.diagnostics)
    raise CouldNotLook(skipped(Reason.GATE, summary), check.diagnostics)


def _could_not_ask(check: Check) -> str:
    if check.refusal:
        return f"{check.refusal}."
    return f"`{check.key}` could not tell, as GitHub cannot be asked now: {check.outage}"


def _with_output(request: Request, check: Check) -> Request:
    printed = check.stdout.strip("\n")
    start = check.redact.head(printed, _GATE_OUTPUT_BYTES)  # a secret may span lines
    if start == printed:
        return replace(request, gate_output=printed)
    kept = first_lines(printed, len(start.encode()))
    cut = describe_cut("the gate's output", kept, "8 KB")
    return replace(request, gate_output=kept, cuts=(*request.cuts, cut))


def ask_for_items(
    plan: RunPlan, folder: AttemptFolder, environment: Environment, command: str
) -> Check:
    return _check(plan, folder, environment, "for_each", command, _LISTING_CHARACTERS, _TOO_LONG)


def list_items(
    plan: RunPlan, folder: AttemptFolder, environment: Environment, command: str
) -> list[Item]:
    return items_in(plan, ask_for_items(plan, folder, environment, command))


def items_in(plan: RunPlan, check: Check) -> list[Item]:
    """Return what `for_each` has listed. Raises `Stop` if it has failed."""
    if check.refusal or check.outage:
        raise CouldNotLook(skipped(Reason.GATE, _could_not_ask(check)), check.diagnostics)
    found_nothing = check.code == 1 and not check.stdout and not check.stderr  # as grep says it
    if check.code != 0 and not found_nothing:
        raise CouldNotLook(failed(Reason.ERROR, check.description), check.diagnostics)
    if len(check.stdout) > _LISTING_CHARACTERS:
        raise Stop(_TOO_LONG)
    lines = filter(None, map(str.strip, check.stdout.split("\n")))
    items = [_item(line) for line in lines]
    ids = ids_for([item.id for item in items], _own_secrets(plan))
    return [
        item if id == item.id else Item(id, item.text, item.id)
        for id, item in zip(ids, items, strict=True)
    ]


def _own_secrets(plan: RunPlan) -> list[str]:
    secrets = secrets_for(plan.routine, with_login=False)
    return [secrets[name] for name in plan.routine.secrets if name in secrets]


def _item(line: str) -> Item:
    if len(line.encode()) > _LONGEST_ITEM:
        raise setup_failed("`for_each` printed an item of over 64 KB; print only what names it.")
    if _UNSPLIT_JSON.fullmatch(line):
        raise setup_failed("`for_each` must print JSON one item a line, as `jq -c '.[]'` does.")
    try:
        fields = msgspec.json.decode(line, type=dict[str, object])
    except msgspec.DecodeError:
        return Item(line, line)
    except RecursionError:
        problem = "JSON that is nested too deeply"
        raise setup_failed(f"`for_each` printed {problem}: {one_line(line, 80)}") from None
    given = fields.get("id")
    if isinstance(given, str | int) and (id := one_line(str(given), _LONGEST_ITEM)):
        return Item(id, line)
    raise setup_failed(f"`for_each` printed JSON with no `id`: {one_line(line, 80)}")


def _check(
    plan: RunPlan,
    folder: AttemptFolder,
    environment: Environment,
    key: str,
    command: str,
    keep: int,
    excess: Outcome | None = None,
) -> Check:
    """Run the command. Output past `keep` characters is dropped, or stops it with `excess`."""
    env, redact = environment
    cwd = plan.project.root
    limit = plan.routine.gate_timeout
    deadline = time.monotonic() + limit
    stdout = ""
    errors = Tail(redact, _DIAGNOSTICS_BYTES // 2)

    def take_stdout(text: str) -> None:
        nonlocal stdout
        if len(stdout) <= keep:
            stdout += clean(text)

    def watch(silence: float) -> Outcome | None:
        if excess and len(stdout) > keep:
            return excess
        if time.monotonic() > deadline:
            return _TIMED_OUT
        return folder.interruption()

    exit = run_process(
        [SHELL, "-c", command],
        cwd=cwd,
        env=env | {"PWD": str(cwd)},
        stdout=Lines(take_stdout, redact, _LISTING_CHARACTERS),
        stderr=Lines(errors.add, redact),
        watch=watch,
    )
    stderr = errors.text
    if exit.stopped is _TIMED_OUT:
        description = f"`{key}` took over {format_duration(limit)}"
        return Check(key, command, None, stdout, stderr, description, redact)
    if exit.stopped:
        raise Stop(exit.stopped)
    description = f"`{key}` {describe_exit(exit.code, stderr or stdout)}"
    return Check(key, command, exit.code, stdout, stderr, description, redact)
