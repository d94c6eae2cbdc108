"""Carry a team's record over to the routine's new name, since each name has a ref of its own."""

from collections.abc import Iterator

from msgspec.structs import replace

from routines_runner.cadence.model import Cadence
from routines_runner.definition.sources import Pushed, is_routine, name_of
from routines_runner.models.outcomes import Status
from routines_runner.models.project import ROUTINES_FOLDER, Project
from routines_runner.models.records import ItemState, Review
from routines_runner.models.switch import Switch
from routines_runner.repo import history
from routines_runner.repo.git import git_of
from routines_runner.store.context import Context
from routines_runner.team import guidance
from routines_runner.team.claims import is_live
from routines_runner.team.record import Memory, Record
from routines_runner.team.remote import Copy, Remote
from routines_runner.team.synced_tables import GUIDANCE


def former_names(project: Project, name: str, tip: str, searched: str | None) -> Iterator[str]:
    """Yield the names that git says the routine has had since the commit `searched`."""
    if tip == searched:
        return
    folder = f"{project.prefix}{ROUTINES_FOLDER}/"
    for old, new in history.arrivals(git_of(project), folder, tip, searched):
        if _routine_in(new.removeprefix(folder)) != name:
            continue
        earlier = _routine_in(old.removeprefix(folder)) if old else None
        if earlier is None:
            return
        name = earlier
        yield name


def _routine_in(path: str) -> str | None:
    return name_of(path) if path.lower().endswith(".md") and is_routine(path) else None


class FormerRecords:
    """What the remote has under the routine's former names."""

    def __init__(self, ctx: Context, switch: Switch, names: list[str], own: Copy) -> None:
        assert switch.upstream
        self._ctx = ctx
        self._switch = switch
        self._records: dict[str, Record] = {}
        for name in dict.fromkeys(names):
            if name == switch.routine or (own.commit and _is_in_use(ctx, name, switch.upstream)):
                continue
            record = Remote(ctx.project, name, switch.upstream).read(Copy()).record
            shift = _jitter(ctx, switch.armed.cadence, switch.routine)
            shift -= _jitter(ctx, switch.armed.cadence, name)
            due_times = tuple(max(due + shift, 0) for due in record.due_times)
            self._records[name] = replace(record, due_times=due_times)

    @property
    def still_running(self) -> tuple[str, ...]:
        """The names under which a run has yet to end, and which must be looked at again."""
        return tuple(
            name
            for name, record in self._records.items()
            if any(is_live(team_run, self._ctx.now.timestamp()) for team_run in record.runs)
        )

    def move_verdicts(self) -> None:
        """Give it the verdicts that a member who has not run `rename` holds under a former name."""
        proposals = self._ctx.store.proposals
        for name in self._records:
            for proposal in proposals.of_routine(self._switch.project, name):
                if proposal.state is not Review.PENDING:
                    proposals.put(replace(proposal, routine=self._switch.routine))

    def added_to(self, record: Record) -> Record:
        for former in self._records.values():
            if _has_news(former, record):
                record = _merged(record, former)
        return record


def _is_in_use(ctx: Context, name: str, upstream: str) -> bool:
    """Whether another routine has taken the name, and with it the record."""
    pushed = Pushed.last_fetched(ctx.project, upstream)
    return bool(pushed and pushed.routine_files(name))


def _jitter(ctx: Context, cadence: Cadence, name: str) -> int:
    """Return the seconds by which a team's due times are late under that name."""
    return replace(cadence, team_seed=name).started(ctx.now, name).offset


def _has_news(former: Record, record: Record) -> bool:
    """Whether the former record knows of later work. If not, it would only bring back the past."""
    if not record.runs or _last_start(former) > _last_start(record):
        return True
    return any(
        _has_ended_in(former, run.run) for run in record.runs if run.status is Status.RUNNING
    )


def _has_ended_in(record: Record, run: str) -> bool:
    team_run = record.find_run(run)
    return team_run is not None and team_run.status is not Status.RUNNING


def _last_start(record: Record) -> float:
    return max((team_run.started_at for team_run in record.runs), default=0)


def _merged(record: Record, former: Record) -> Record:
    """Join the two. Where they differ, the one that was used last counts."""
    # The branch of a pending proposal has the former name, so no member would find it.
    proposals = former.memory.proposals.items()
    reviewed = {id: proposal for id, proposal in proposals if proposal.state is not Review.PENDING}
    former = replace(former, memory=replace(former.memory, proposals=reviewed))
    older, newer = sorted((record, former), key=_last_start)
    runs = {team_run.run: team_run for team_run in former.runs}
    for team_run in record.runs:
        if team_run.status is not Status.RUNNING or team_run.run not in runs:
            runs[team_run.run] = team_run
    return replace(
        record,
        runs=tuple(sorted(runs.values(), key=lambda team_run: team_run.started_at)),
        due_times=tuple({*older.due_times, *newer.due_times}),
        commit=newer.commit or older.commit,
        news=tuple(dict.fromkeys([*older.news, *newer.news])),
        doing=older.doing | newer.doing,
        memory=_merged_memory(older.memory, newer.memory),
    )


def _merged_memory(older: Memory, newer: Memory) -> Memory:
    texts = older.texts | newer.texts
    if GUIDANCE in older.texts and GUIDANCE in newer.texts:
        texts[GUIDANCE] = guidance.joined(newer.texts[GUIDANCE], older.texts[GUIDANCE])
    done = {id: item for id, item in older.items.items() if item.state is ItemState.DONE}
    return Memory(
        texts,
        older.items | newer.items | done,
        older.proposals | newer.proposals,
        tuple(dict.fromkeys([*older.older_items, *newer.older_items])),
        older.keys | newer.keys,
        newer.waiting,
    )
