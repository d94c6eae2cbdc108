"""Make a run's claim on the remote, and turn each way of not getting it into an outcome."""

from contextlib import suppress
from datetime import timedelta

from msgspec.structs import replace

from routines_runner.kinds import items, kind_of
from routines_runner.messages import outbox
from routines_runner.models.outcomes import Outcome, Reason, failed, skipped
from routines_runner.models.plan import PutOff, RunPlan, Stop, setup_failed
from routines_runner.models.runs import Run
from routines_runner.models.switch import Switch
from routines_runner.repo import remotes
from routines_runner.repo.default_branch import default_branch
from routines_runner.repo.git import GitError, git_of
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.team import claims, history, pacing
from routines_runner.team.claims import Bid, Busy, Lost, Objection, Taken
from routines_runner.team.exchange import exchange, known, member_name
from routines_runner.team.record import LONGEST_NAME, Record, RecordError, TeamRun, is_a_name
from routines_runner.team.remote import Copy, Remote
from routines_runner.triggers.commit import new_commits
from routines_runner.triggers.reply import pending_proposal
from routines_runner.triggers.schedule import is_in_time

_WORTH_AN_ALERT = timedelta(hours=1)  # without the remote
# In seconds.
_SHORTEST_WAIT = 5
_LONGEST_WAIT = 300
_LONGEST_WAIT_OF_A_PERSON = 15


class Bidding:
    def __init__(self, ctx: Context, switch: Switch, plan: RunPlan) -> None:
        run = plan.run
        self._ctx = ctx
        self._switch = switch
        self._plan = plan
        self._run = run
        self._now = ctx.now.timestamp()
        self._objection: Objection | None = None
        request = run.request
        if not is_a_name(run.item_id):
            limit = f"a shared item's id is one line of {LONGEST_NAME} characters at most"
            raise setup_failed(f"Its item cannot be claimed, as {limit}; give it a short `id`.")
        claim = history.new_claim(run, plan.routine, member_name(ctx.project), ctx.now)
        self._bid = Bid(
            claim,
            run.concurrency,
            due_time=claim.due_at if claim.occurrence and run.traits.on_cadence else None,
            commit=claim.occurrence if request.commit else None,
            news=_news_of(run, claim),
            claims_item=bool(items.record_of(ctx, run)) and not kind_of(run).carries_on,
        )

    def win(self) -> Run:
        """Return the run, which is now this machine's. Raises `Stop` or `PutOff` otherwise."""
        if not known(self._ctx, self._switch).copy.record.find_run(self._run.id):
            pacing.wait_for_room(self._ctx, self._switch, self._plan)
        try:
            record = exchange(self._ctx, self._switch, self._claim)
        except (GitError, RecordError) as error:
            self._do_without_the_remote(error)
        else:
            if self._objection:
                raise self._give_way(self._objection, record)
        request = replace(self._run.request, put_off=None, handed_back=False)
        return self._ctx.store.runs.update(self._run, request=request)

    def _claim(self, record: Record) -> Record:
        if self._run.traits.automatic:
            require_same_file(self._ctx, self._plan)
        elif self._bid.claims_item:
            self._require_its_file()
        self._objection = claims.objection(record, self._bid, self._now)
        if self._bid.commit and not (self._objection or record.find_run(self._run.id)):
            covered = claims.last_covered_commit(record)
            self._objection = self._narrow_to_new_commits(covered, self._bid.commit)
        return record if self._objection else claims.with_claim(record, self._bid, self._now)

    def _require_its_file(self) -> None:
        """Skip a person's run under a name by which the team no longer claims its items."""
        upstream = self._switch.upstream
        assert upstream
        library = self._ctx.at(self._ctx.now).library  # which sees what has just been fetched
        if library.on_remote(self._switch.routine, upstream) is None:
            cause = f"{upstream} no longer has its file, so it could repeat the team's items"
            fix = "pull, and if it has a new name, use `routines rename`"
            raise self._end(skipped(Reason.MISSING, f"{cause}; {fix}."))

    def _narrow_to_new_commits(self, claimed: str | None, tip: str) -> Taken | None:
        """Give the run only the commits that no member has covered, or object if there are none.

        Members look at different moments, so each has seen the branch move in other steps.
        """
        project = self._ctx.project
        wanted = self._switch.armed.on_commit
        if not (wanted and claimed):
            return None
        remotes.fetch_base(project, wanted.branch)
        git = git_of(project)
        if not git.is_ancestor(tip, wanted.branch):
            return Taken(f"{wanted.branch} no longer has {tip[:10]}.")
        if not git.resolve(claimed):  # it was rewritten before this machine saw it
            return None
        if news := new_commits(project, wanted, claimed, tip):
            request = replace(self._plan.run.request, payload=news.payload, cuts=news.cuts)
            self._run = replace(self._run, request=request)
            return None
        return Taken("Another member's run has covered these commits.")

    def _give_way(self, objection: Objection, record: Record) -> Stop | PutOff:
        run = self._run
        match objection:
            case Lost():
                return self._end(skipped(Reason.ELSEWHERE, "Its claim had run out."))
            case Busy(other) if self._bid.due_time and not run.request.only_time:
                return self._end(skipped(Reason.OVERLAP, f"{other.member} was still running it."))
            case Busy(other):
                return _wait_for(self._ctx, run, other)
            case Taken(summary, by):
                has_a_row = by and self._ctx.store.runs.get(by.run)  # a second would count twice
                if by and run.attempts == 1 and not has_a_row:
                    self._ctx.store.runs.update(run, elsewhere=history.elsewhere(by))
                if unclaimed := set(self._bid.news) - set(record.news):
                    self._look_again_at(unclaimed)
                return self._end(skipped(Reason.ELSEWHERE, summary))

    def _look_again_at(self, news: set[str]) -> None:
        """Mark comments as unhandled again.

        A teammate's follow-up may have come before the last of the comments.
        """
        follow_ups = self._ctx.store.follow_ups
        with self._ctx.store.transaction():
            if proposal := pending_proposal(self._ctx, self._run):
                handled = (key for key in follow_ups.of(proposal).handled if key not in news)
                follow_ups.update(proposal, handled=tuple(handled))

    def _do_without_the_remote(self, error: GitError | RecordError) -> None:
        """Let a person's run go on. Put off any other, or skip it if it is too late."""
        ctx = self._ctx
        run = self._run
        last = known(ctx, self._switch)
        if not run.traits.automatic:
            _wait_if_running(ctx, self._plan, last.copy.record)
            return
        has_lasted = ctx.now - (last.trouble_since or ctx.now) >= _WORTH_AN_ALERT
        if has_lasted or isinstance(error, RecordError | remotes.RefusedError):
            day = clock.start_of_day(ctx.now).isoformat()
            title = f"{run.routine} cannot be claimed"
            outbox.alert(ctx, run, f"team {run.project} {run.routine} {day}", title, f"{error}.")
        if not is_in_time(self._switch, run.due_at, ctx.now):
            summary = f"It could not be claimed within `catch_up`: {error}."
            raise self._end(skipped(Reason.MISSED, summary))
        raise PutOff(f"the team's remote ({error})", _patience(ctx, run))

    def _end(self, outcome: Outcome) -> Stop:
        """Return the run's end. One that has had an attempt has failed, and did not just skip."""
        if previous := self._run.request.previous:
            summary = f"{previous.outcome.summary} It was not tried again. {outcome.summary}"
            outcome = failed(Reason.INTERRUPTED, summary)
        return Stop(outcome)


def _news_of(run: Run, claim: TeamRun) -> tuple[str, ...]:
    """Return what the run answers. The record remembers that for longer than the run."""
    if claim.occurrence and history.follows_a_run(run):
        return (f"after-{claim.occurrence}",)
    return run.request.news


def require_same_file(ctx: Context, plan: RunPlan) -> None:
    """Put the run off if its file has changed since the claim.

    A newer file goes through the queue again, where it is checked against the grant.
    """
    routine = ctx.at(ctx.now).library.automatic_routine(plan.run.routine)
    if not (routine and routine.digest == plan.routine.digest):
        raise PutOff("its newly pushed file to be read", 1)


def wait_for_the_team(ctx: Context, plan: RunPlan) -> None:
    """Put the run off while a member is running the routine. This pushes no claim."""
    with suppress(GitError, RecordError):
        default = default_branch(ctx.project)
        if default and default.upstream and ctx.settings.outbound:
            remote = Remote(ctx.project, plan.run.routine, default.upstream)
            _wait_if_running(ctx, plan, remote.read(Copy()).record)


def _wait_if_running(ctx: Context, plan: RunPlan, record: Record) -> None:
    bid = Bid(history.new_claim(plan.run, plan.routine, "", ctx.now), plan.run.concurrency)
    if isinstance(busy := claims.objection(record, bid, ctx.now.timestamp()), Busy):
        raise _wait_for(ctx, plan.run, busy.with_run)


def _wait_for(ctx: Context, run: Run, other: TeamRun) -> PutOff:
    return PutOff(f"run {other.run} to end, which {other.member} took", _patience(ctx, run))


def _patience(ctx: Context, run: Run) -> float:
    """Return the seconds until the next look. The longer it has waited, the less often it asks."""
    longest = _LONGEST_WAIT_OF_A_PERSON if run.caller else _LONGEST_WAIT
    return min(max((ctx.now - run.due_at).total_seconds() / 4, _SHORTEST_WAIT), longest)
