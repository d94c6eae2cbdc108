"""Turn what an engine has printed, and how it ended, into an attempt's result."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from routines_runner.engines.reader import Failure, Reader
from routines_runner.models.outcomes import Outcome, Reason, failed
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.run.answer import Answer, read_answer
from routines_runner.run.blocks import unescaped
from routines_runner.run.denials import describe_denials
from routines_runner.run.given import earlier_answers, untrusted_texts
from routines_runner.run.judging import Judgement, judge
from routines_runner.run.process import Exit
from routines_runner.system.hiding import has_lost_seals
from routines_runner.system.redactor import Redactor
from routines_runner.system.text import first_lines, one_line, some_of

_FRESH_SESSION = "its earlier session could not be resumed, so it began a fresh one"
_LOST_SEALS = (
    "it was given [redacted] for a secret in its text, as sealing.key or that secret has gone"
)
_ANSWER_BYTES = 256_000


class EngineEnding:
    """How one start of an engine has ended. `survivors` names the processes that outlived it."""

    def __init__(
        self,
        plan: RunPlan,
        reader: Reader,
        exit: Exit,
        failure: Failure | None,
        survivors: Sequence[str],
    ) -> None:
        self._plan = plan
        self._reader = reader
        self._exit = exit
        self._survivors = survivors
        self.answer = _answer_of(plan, reader)
        self.usage = reader.usage
        self._failure = failure

    def fault_of_session(self) -> str | None:
        """Say why the session that it was to resume cannot go on, if that has stopped it."""
        if self._plan.resume_session is None:
            return None
        if self._reader.session_gone:
            return "it is gone"
        return "it was refused" if self._was_refused_at_once() else None

    def result(self, redact: Redactor) -> RunResult:
        routine = self._plan.routine
        reader = self._reader
        answer = self.answer
        advice = describe_denials(routine, reader.denied, reader.remedies)
        if setback := self.setback():
            judgement = Judgement(setback)
        else:
            reply = self._plan.run.request.reply
            asked = reply.text if reply else None
            judgement = judge(routine, answer, was_denied=bool(advice), reply=asked)
        if judgement.outcome.is_cut_off and not answer.text:
            answer = replace(answer, text=reader.last_words.strip())
        text, cut = _within_limit(answer.text, redact)
        result = RunResult(
            outcome=judgement.outcome,
            exit_code=self._exit.code,
            answer=text,
            usage=reader.usage,
            cap=self._cap(judgement.outcome),
            notes=answer.notes,
            next_wish=answer.next,
        )
        for warning in (judgement.warning, cut, *self._warnings()):
            result = result.with_warning(warning)
        if advice:  # it ends in a line to copy, so it gets no full stop
            denials = one_line(f"tools were denied; {advice}", 1000)
            result = replace(result, warnings=(*result.warnings, denials))
        return self._with_failure(result, self._failure) if self._failure else result

    def setback(self) -> Outcome | None:
        """Return its outcome if it was stopped or has failed, and so has no answer to judge."""
        if self._failure:
            return failed(self._failure.reason, self._failure.message)
        return self._exit.stopped

    def _was_refused_at_once(self) -> bool:
        return bool(self._failure and self._failure.was_refused and not self._reader.usage.tokens)

    def _cap(self, outcome: Outcome) -> str | None:
        failure = self._failure or self._reader.fatal
        if failure and outcome.reason is Reason.CAP:
            return failure.cap
        return None

    def _warnings(self) -> Iterator[str]:
        yield from self._reader.warnings
        if self._plan.lost_session and not self._was_refused_at_once():
            yield _FRESH_SESSION
        if has_lost_seals(self._plan):
            yield _LOST_SEALS
        left = self._reader.left_running or self._survivors
        if left and not self.setback():
            names = some_of([f"`{one_line(name, 60)}`" for name in sorted(set(left))])
            yield f"it left {names} running in the background, which was stopped"

    def _with_failure(self, result: RunResult, failure: Failure) -> RunResult:
        usage = result.usage
        if self._plan.lost_session and self._was_refused_at_once():
            usage = replace(usage, session_id=None)  # the earlier one was not at fault, so it stays
        return replace(
            result,
            usage=usage,
            permanent=failure.permanent,
            outage=failure.outage,
            resets_at=failure.resets_at,
            limited_model=failure.limited_model,
        )


def _answer_of(plan: RunPlan, reader: Reader) -> Answer:
    """Read the answer, without the escapes that an agent has copied from its prompt."""
    given = [*untrusted_texts(plan), *earlier_answers(plan)] if plan.routine.is_agent else []
    earlier = [unescaped(text, given) for text in reader.earlier_answers]
    return read_answer(plan.routine, unescaped(reader.answer, given), earlier)


def _within_limit(answer: str, redact: Redactor) -> tuple[str, str | None]:
    """Return as much of the answer as is stored, and a warning if that is not all."""
    start = redact.head(answer, _ANSWER_BYTES)
    if start == answer:
        return answer, None
    kept = first_lines(answer, len(start.encode())) or start
    return kept, "its answer is cut at 256 KB; the log has more"
