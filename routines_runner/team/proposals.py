"""A team's proposals. The commits are on the pushed branch, and the record has the rest."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.records import Proposal, Review
from routines_runner.models.routine import Deliver, Routine
from routines_runner.proposals import reviews
from routines_runner.proposals.base import base_of, keep_tip
from routines_runner.proposals.rejections import fingerprint_of
from routines_runner.repo import branches, remotes
from routines_runner.repo.git import GitError, git_of
from routines_runner.repo.names import proposal_branch
from routines_runner.system.hiding import revealed
from routines_runner.system.text import one_line
from routines_runner.team.record import LONGEST_REASON, MOST_BASES, SharedProposal, is_a_name
from routines_runner.team.shelves import Shelf, to_share


class Proposals(Shelf[SharedProposal]):
    def read(self) -> dict[str, SharedProposal]:
        found = self.ctx.store.proposals.of_routine(self.switch.project, self.switch.routine)
        return {p.id: shared for p in found if (shared := self._shared(p))}

    def prefer(self, key: str, own: SharedProposal, theirs: SharedProposal) -> SharedProposal:
        """A verdict counts, unless the proposal has gained changes that its giver never saw."""
        is_verdict = own.state is not Review.PENDING and theirs.state is Review.PENDING
        has_a_reason = own.state is theirs.state and own.reason and not theirs.reason
        return own if (is_verdict or has_a_reason) and own.tip == theirs.tip else theirs

    def write(self, key: str, value: SharedProposal | None) -> bool:
        ctx, switch = self.ctx, self.switch
        if value is None and self.own[key].state is not Review.PENDING:
            return False  # the record keeps only the newest, but this machine forgets none
        definition = ctx.library.automatic(switch.routine)
        routine = definition.routine if definition else None
        with suppress(GitError), reviews.proposals_lock(ctx.project):  # a person may be on it
            local = ctx.store.proposals.get(key)
            if local and (local.project, local.routine) != (switch.project, switch.routine):
                return False
            if routine is None or (local and self._shared(local)) != self.own.get(key):
                return False
            if value is None:
                return bool(local and self._forget_if_withdrawn(local))
            new = self._as_local(key, value, routine, local)
            if value.state is Review.PENDING:
                return self._open(new, value.tip, routine)
            return self._close(new, local)
        return False

    def _shared(self, proposal: Proposal) -> SharedProposal | None:
        # One that was pushed before a `rename` is on a branch that the others cannot derive.
        derived = re.fullmatch(
            f"{re.escape(proposal.branch)}(?:-([0-9a-f]{{7}}))?", proposal.remote_branch
        )
        if not (proposal.pushed and derived and is_a_name(proposal.item)):
            return None
        is_rejected = proposal.state is Review.REJECTED
        agreed = self.agreed.get(proposal.id)
        summary = one_line(proposal.summary)
        if agreed and revealed(proposal.summary) == agreed.summary:  # as a teammate's came
            summary = agreed.summary
        reason = proposal.reason and to_share(proposal.reason, agreed.reason if agreed else None)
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
            reason=reason and reason[:LONGEST_REASON],
            reason_relayed=proposal.reason_relayed,
            fingerprint=(is_rejected and fingerprint_of(self.ctx, proposal)) or None,
        )

    def _as_local(
        self, id: str, shared: SharedProposal, routine: Routine, local: Proposal | None
    ) -> Proposal:
        branch = proposal_branch(self.ctx.project, routine.name, shared.item)
        earlier = [commit for commit in (local.commits if local else ()) if commit != shared.tip]
        return Proposal(
            id=id,
            project=self.switch.project,
            routine=self.switch.routine,
            item=shared.item,
            branch=branch,
            base=base_of(self.ctx.project, routine),
            commits=(*earlier, shared.tip),
            run=shared.run,
            summary=shared.summary,
            updated_at=datetime.fromtimestamp(shared.updated_at, UTC),
            state=shared.state,
            reason=shared.reason,
            reason_relayed=shared.reason_relayed,
            edited=shared.edited,
            pushed=shared.tip,
            pull_request=local.pull_request if local else None,
            bases=shared.bases,
            renamed_to=shared.branch_ending and f"{branch}-{shared.branch_ending}",
            shown=local.shown if local else None,
            fingerprint=shared.fingerprint,
        )

    def _open(self, new: Proposal, tip: str, routine: Routine) -> bool:
        project, proposals = self.ctx.project, self.ctx.store.proposals
        there = self._remote_tip(new)
        if not (there and git_of(project).is_ancestor(tip, there)):
            return False
        earlier = proposals.latest(new.project, new.routine, new.item)
        is_rival = earlier and earlier.state is Review.PENDING and earlier.id != new.id
        rival = earlier if is_rival else None
        if rival and rival.pushed:
            return False  # until the record says how that one ended
        if not self._move_branch(new, tip, earlier):
            return False
        if routine.deliver is Deliver.PR and not new.pull_request:
            with suppress(RoutinesError):  # a member may have no `gh`
                new = replace(new, pull_request=self.ctx.forge(routine).find(new.remote_branch))
        with self.ctx.store.transaction():
            if rival:
                proposals.remove(rival)
            proposals.put(new)
        return True

    def _move_branch(self, new: Proposal, tip: str, earlier: Proposal | None) -> bool:
        """Not if it has a person's commits. The next run here merges those with the team's."""
        project = self.ctx.project
        here = branches.tip(project, new.branch)
        if here and not git_of(project).is_ancestor(here, tip):
            if not (earlier and here in (*earlier.commits, earlier.pushed)):
                return False
            keep_tip(project, new.run, f"before-{here[:10]}", here)
        if here != tip:
            branches.move(project, new.branch, old=here, new=tip)
        return True

    def _close(self, new: Proposal, local: Proposal | None) -> bool:
        latest = self.ctx.store.proposals.latest(new.project, new.routine, new.item)
        if local and local.state is Review.PENDING:
            self._drop_branch(local)
        elif not local and latest and latest.state is Review.PENDING:
            return False  # it would pass for the later of the two
        self.ctx.store.proposals.put(new)
        return True

    def _forget_if_withdrawn(self, proposal: Proposal) -> bool:
        if self._remote_tip(proposal):
            return False
        self._drop_branch(proposal)
        self.ctx.store.proposals.remove(proposal)
        return True

    def _drop_branch(self, proposal: Proposal) -> None:
        """Unless a person is on it, or has added to it."""
        tip = branches.tip(self.ctx.project, proposal.branch)
        if tip and tip in (*proposal.commits, proposal.pushed):
            with suppress(GitError):
                reviews.drop_branch(self.ctx.project, proposal, tip)

    def _remote_tip(self, proposal: Proposal) -> str | None:
        remote = remotes.remote_for(self.ctx.project, proposal.base)
        return remotes.fetch_tip(self.ctx.project, remote, proposal.remote_branch)
