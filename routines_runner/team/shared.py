"""A member of a shared routine: its runs are claimed on the remote, and the others hear of them."""

from collections.abc import Sequence
from datetime import timedelta

from msgspec.structs import replace

from routines_runner.errors import RoutinesError, UsageError
from routines_runner.messages.failures import RefusedError
from routines_runner.models.holds import holds_on, subjects_of
from routines_runner.models.outcomes import Reason, Status, failed, skipped
from routines_runner.models.plan import PutOff, RunPlan, RunResult, Stop
from routines_runner.models.runs import Item, Run
from routines_runner.models.steps import Action, Line, Step
from routines_runner.models.switch import Switch
from routines_runner.proposals.news import News
from routines_runner.repo.git import GitError
from routines_runner.scheduling.claim import plan_for
from routines_runner.store.context import Context
from routines_runner.team import history
from routines_runner.team.base import Team
from routines_runner.team.bidding import Bidding
from routines_runner.team.claims import is_too_late
from routines_runner.team.exchange import exchange, known, note_former_name, share
from routines_runner.team.onlooker import refuse_unseen_file, without_older_items
from routines_runner.team.record import Record, RecordError
from routines_runner.team.synced_tables import Texts

_TOO_LATE = (
    "It outlasted its claim, as when a machine sleeps, and the team went on without it. "
    "Its notes and changes were not shared."
)
_NO_ROOM = "only this machine has the end of the guidance, as a team's may have 16 KB at most"


class Shared(Team):
    def __init__(self, switch: Switch) -> None:
        self._switch = switch

    def claim(self, ctx: Context, plan: RunPlan) -> RunPlan:
        refuse_unseen_file(ctx, plan)
        if _others_would_take(plan.run):
            _refuse_if_held(ctx, plan.run)
        self._stand_by(ctx, plan.run)
        run = Bidding(ctx, self._switch, plan).win()
        # The last success may be one that this machine has only just heard of.
        return replace(plan_for(ctx, run, plan.routine), digests=plan.digests)

    def hand_back(self, ctx: Context, run: Run) -> None:
        request = ctx.store.runs.fresh(run).request
        ctx.store.runs.update(run, request=replace(request, handed_back=True))

    def undone(self, ctx: Context, listed: Sequence[Item]) -> Sequence[Item]:
        return without_older_items(ctx, self._switch, listed)

    def claim_item(self, ctx: Context, plan: RunPlan) -> None:
        if plan.routine.for_each:
            Bidding(ctx, self._switch, plan).win()

    def check(self, ctx: Context, plan: RunPlan, result: RunResult) -> RunResult:
        """Keep a late owner from putting its notes or its proposal over newer ones."""
        if result.work is None and result.notes is None:
            return result
        share(ctx, self._switch.routine)
        claim = history.new_claim(plan.run, plan.routine, "", plan.now)
        is_late = is_too_late(self._record(ctx), claim, ctx.now.timestamp())
        if result.outcome.status is Status.SUCCEEDED and is_late:
            return replace(result, outcome=failed(Reason.INTERRUPTED, _TOO_LATE), permanent=True)
        return result

    def finish(self, ctx: Context, plan: RunPlan, result: RunResult) -> None:
        """Share the ending. If that fails now, the daemon's next poll does it."""
        pushed_no_claim = result.outcome.reason is Reason.ELSEWHERE and not plan.run.item_id
        if pushed_no_claim:
            history.take_in(ctx, self._switch, self._record(ctx))
        else:
            share(ctx, self._switch.routine)

    def claim_action(self, ctx: Context, routine: str, label: str) -> None:
        member = known(ctx, self._switch).member

        def take(record: Record) -> Record:
            if label in record.memory.keys:
                return record
            return replace(record, doing={label: member} | record.doing)

        try:
            record = exchange(ctx, self._switch, take)
        except (GitError, RecordError) as error:
            raise RefusedError(f"the team was not reached ({error})") from None
        if closed := record.memory.keys.get(label):
            raise RoutinesError(f"a teammate has {closed.state} it")
        self._require_its_file(ctx)
        if record.doing[label] != member:
            other = record.members.get(record.doing[label])
            raise RefusedError(f"{other.name if other else 'a teammate'} has begun to do it")

    def sync(self, ctx: Context) -> list[str]:
        if trouble := share(ctx, self._switch.routine):
            return [f"Warning: the team was not reached ({trouble}); the daemon keeps trying."]
        return []

    def lacks_room(self, ctx: Context) -> list[Line]:
        last = known(ctx, self._switch)
        texts = Texts(ctx, self._switch, last.agreed.texts)
        if not last.trouble and texts.unshared_guidance():
            name = self._switch.routine
            options = ("--guidance", "--edit")
            situation = f"Warning: {_NO_ROOM}"
            return [
                Step(
                    situation, "shorten it with {}", Action.SEE_GUIDANCE, name=name, options=options
                )
            ]
        return []

    def sync_if_in_reach(self, ctx: Context, news: News) -> list[str]:
        assert self._switch.upstream
        try:
            news.reach(self._switch.upstream)
        except GitError:
            return []
        return self.sync(ctx)

    def check_renaming_proposals(self) -> None:
        cause = f"the team knows the pending proposal of {self._switch.routine} by that name"
        raise UsageError(f"{cause}; accept or reject that first")

    def follow_rename(self, ctx: Context, new: str) -> None:
        note_former_name(ctx, replace(self._switch, routine=new), self._switch.routine)

    def _require_its_file(self, ctx: Context) -> None:
        """Refuse an action under a name by which the team no longer claims its keys."""
        upstream = self._switch.upstream
        assert upstream
        library = ctx.at(ctx.now).library  # which sees what has just been fetched
        if library.on_remote(self._switch.routine, upstream) is None:
            cause = f"{upstream} no longer has its file, so a teammate may do it under another name"
            raise RoutinesError(f"{cause}; pull, and if it has a new name, use `routines rename`")

    def _record(self, ctx: Context) -> Record:
        return known(ctx, self._switch).copy.record

    def _stand_by(self, ctx: Context, run: Run) -> None:
        """Wait before an event that every member sees. A due time is late already."""
        is_seen_by_all = run.request.commit or run.request.news
        wait = run.due_at + timedelta(seconds=self._switch.standby) - ctx.now
        if is_seen_by_all and wait > timedelta():
            cause = "another member to take it, as this one is on standby"
            raise PutOff(cause, wait.total_seconds())


def _others_would_take(run: Run) -> bool:
    """Whether another member gets the run, if this one leaves it unclaimed."""
    if history.follows_a_run(run):  # it may be this member's alone
        return False
    return bool(history.occurrence_of(run)) and run.attempts == 1


def _refuse_if_held(ctx: Context, run: Run) -> None:
    """Skip the hourly test of a failed login, which is not to cost the team its run."""
    holds = holds_on(ctx.store.holds.active(ctx.now), run.project, subjects_of(run))
    hold = next((hold for hold in holds if hold.reason is Reason.AUTH), None)
    if hold is None:
        return
    ctx.store.holds.put(replace(hold, until=ctx.now))  # so another routine may test it
    raise Stop(skipped(Reason.HELD, hold.situation))
