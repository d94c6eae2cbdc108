"""A team's proposals. The commits are on the pushed branch, and the record has the rest."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from routines_runner.models.records import Proposal, Review
from routines_runner.models.routine import Deliver, Routine
from routines_runner.proposals.base import base_of
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.proposals.rejections import fingerprint_of
from routines_runner.repo.git import GitError, git_of
from routines_runner.repo.names import proposal_branch
from routines_runner.system.hiding import revealed
from routines_runner.system.text import one_line
from routines_runner.team.record import LONGEST_REASON, MOST_BASES, SharedProposal, is_a_name
from routines_runner.team.synced_tables import SyncedTable, to_share


class Proposals(SyncedTable[SharedProposal]):
    def read(self) -> dict[str, SharedProposal]:
        found = self.ctx.store.proposals.of_routine(self.switch.project, self.switch.routine)
        return {p.id: shared for p in found if (shared := self._shared(p))}

    def prefer(self, key: str, own: SharedProposal, theirs: SharedProposal) -> SharedProposal:
        """Choose a verdict, unless the proposal has gained changes that its giver never saw."""
        if own.state is Review.PENDING and theirs.state is not Review.PENDING:
            git = git_of(self.ctx.project)
            has_gained = own.tip != theirs.tip and git.is_ancestor(theirs.tip, own.tip)
            return own if has_gained else theirs
        is_verdict = own.state is not Review.PENDING and theirs.state is Review.PENDING
        has_a_reason = own.state is theirs.state and own.reason and not theirs.reason
        if own.tip == theirs.tip and (is_verdict or has_a_reason):
            return own
        return theirs

    def write(self, key: str, value: SharedProposal | None) -> bool:
        ctx = self.ctx
        switch = self.switch
        if value is None and self.own[key].state is not Review.PENDING:
            return False  # the record keeps only the newest, but this machine forgets none
        routine = ctx.library.automatic_routine(switch.routine)
        local = ctx.store.proposals.get(key)
        if local and (local.project, local.routine) != (switch.project, switch.routine):
            return False
        with suppress(GitError):  # a person may be on the branch
            as_shared = self._shared(local) if local else None
            if as_shared != self.own.get(key):  # it has changed here since it was read
                return False
            if value:
                return self._take_in(key, value, routine, local)
            if local:
                return ProposalBranch.holding(ctx, local).forget_if_withdrawn(local)
        return False

    def _take_in(
        self, key: str, shared: SharedProposal, routine: Routine | None, local: Proposal | None
    ) -> bool:
        if routine:
            base = base_of(self.ctx.project, routine)
        elif local:  # a verdict must arrive even once the file has been renamed
            base = local.base
        else:
            return False
        theirs = self._as_local(key, shared, base, local)
        forge = self.ctx.forge(routine) if routine and routine.deliver is Deliver.PR else None
        return ProposalBranch.holding(self.ctx, theirs).take_in(theirs, local, forge)

    def _shared(self, proposal: Proposal) -> SharedProposal | None:
        # One that was pushed before a `rename` is on a branch that the others cannot derive.
        derived = re.fullmatch(
            f"{re.escape(proposal.branch)}(?:-([0-9a-f]{{7}}))?", proposal.remote_branch
        )
        if not (proposal.pushed and derived and is_a_name(proposal.item)):
            return None
        fingerprint = None
        if proposal.state is Review.REJECTED:
            fingerprint = fingerprint_of(self.ctx, proposal) or None
        agreed = self.agreed.get(proposal.id)
        summary = one_line(proposal.summary)
        if agreed and revealed(proposal.summary) == agreed.summary:  # as a teammate's came
            summary = agreed.summary
        reason = proposal.reason
        if reason:
            reason = to_share(reason, agreed.reason if agreed else None)[:LONGEST_REASON]
        is_relayed = proposal.reason_relayed
        if agreed and reason == agreed.reason:  # this member's distrust of it is not the team's
            is_relayed = agreed.reason_relayed
        return SharedProposal(
            item=proposal.item,
            tip=proposal.pushed,
            bases=proposal.bases[-MOST_BASES:],
            branch_ending=derived[1],
            run=proposal.run,
            summary=summary,
            updated_at=int(proposal.updated_at.timestamp()),
            state=proposal.state,
            edited=proposal.edited,
            reason=reason,
            reason_relayed=is_relayed,
            fingerprint=fingerprint,
        )

    def _is_relayed(self, id: str, shared: SharedProposal, local: Proposal | None) -> bool:
        """Whether runs here get its reason only as information."""
        own = self.own.get(id)
        if local and own and own.reason == shared.reason:
            return local.reason_relayed
        return shared.reason_relayed or bool(shared.reason and not self.trusts_reasons())

    def _as_local(
        self, id: str, shared: SharedProposal, base: str, local: Proposal | None
    ) -> Proposal:
        branch = proposal_branch(self.ctx.project, self.switch.routine, shared.item)
        earlier = [commit for commit in (local.commits if local else ()) if commit != shared.tip]
        return Proposal(
            id=id,
            project=self.switch.project,
            routine=self.switch.routine,
            item=shared.item,
            branch=branch,
            base=base,
            commits=(*earlier, shared.tip),
            run=shared.run,
            summary=shared.summary,
            updated_at=datetime.fromtimestamp(shared.updated_at, UTC),
            state=shared.state,
            reason=shared.reason,
            reason_relayed=self._is_relayed(id, shared, local),
            edited=shared.edited,
            pushed=shared.tip,
            pull_request=local.pull_request if local else None,
            bases=shared.bases,
            renamed_to=f"{branch}-{shared.branch_ending}" if shared.branch_ending else None,
            shown=local.shown if local else None,
            fingerprint=shared.fingerprint,
            dropped_runs=local.dropped_runs if local else (),
            passes=local.passes if local else (),
        )
