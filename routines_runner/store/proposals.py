"""The proposals, and what has been done about their pull requests."""

from typing import TypedDict, Unpack

import msgspec

from routines_runner.models.records import DeliveryTerms, Pass, Proposal, Review
from routines_runner.models.replies import FollowUps
from routines_runner.store.table import Table


class ProposalChanges(TypedDict, total=False):
    base: str
    commits: tuple[str, ...]
    edited: bool
    pushed: str
    pull_request: str
    bases: tuple[str, ...]
    renamed_to: str
    shown: str
    fingerprint: str
    terms: DeliveryTerms
    summary: str
    dropped_runs: tuple[str, ...]
    passes: tuple[Pass, ...]


class Proposals(Table[Proposal]):
    name = "proposals"
    key = ("id",)
    model = Proposal

    def update(self, proposal: Proposal, **changes: Unpack[ProposalChanges]) -> Proposal:
        return self._update(proposal, changes)

    def of_project(self, project: str) -> list[Proposal]:
        return self._where("project = ? ORDER BY rowid", project)

    def pending(self, project: str) -> list[Proposal]:
        return self._where("project = ? AND state = 'pending' ORDER BY updated_at", project)

    def of_routine(self, project: str, routine: str) -> list[Proposal]:
        return self._where("project = ? AND routine = ? ORDER BY rowid", project, routine)

    def with_pull_request(self) -> list[Proposal]:
        return self._where("state = 'pending' AND pull_request NOTNULL")

    def latest(self, project: str, routine: str, item: str) -> Proposal | None:
        condition = "project = ? AND routine = ? AND item = ? ORDER BY rowid DESC"
        return self._first(condition, project, routine, item)

    def pending_for(self, project: str, routine: str, item: str) -> Proposal | None:
        of_the_work = "project = ? AND routine = ? AND item = ?"
        condition = f"{of_the_work} AND state = 'pending' ORDER BY rowid DESC"
        return self._first(condition, project, routine, item)

    def rejected_with(self, project: str, commit: str) -> Proposal | None:
        has_it = "? IN (SELECT value FROM json_each(commits))"
        return self._first(f"project = ? AND state = 'rejected' AND {has_it}", project, commit)

    def rejected(self, project: str, routine: str, limit: int = -1) -> list[Proposal]:
        condition = "project = ? AND routine = ? AND state = ? ORDER BY updated_at DESC LIMIT ?"
        return self._where(condition, project, routine, Review.REJECTED, limit)


class FollowUpChanges(TypedDict, total=False):
    handled: tuple[str, ...]
    in_a_row: int
    stopped: bool
    auto_merge_due: bool
    trouble: str | None


class FollowUpRecords(Table[FollowUps]):
    name = "follow_ups"
    key = ("proposal",)
    model = FollowUps

    def of(self, proposal: Proposal) -> FollowUps:
        return self.get(proposal.id) or FollowUps(proposal.id)

    def update(self, proposal: Proposal, **changes: Unpack[FollowUpChanges]) -> None:
        with self.database.transaction():
            record = self.of(proposal)
            if msgspec.structs.replace(record, **changes) != record:
                self.add(record)
                self._update(record, changes)
