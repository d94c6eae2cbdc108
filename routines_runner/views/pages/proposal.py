"""One proposal as its page and its card show it."""

from msgspec import Struct

from routines_runner.errors import RoutinesError
from routines_runner.models.project import Project
from routines_runner.models.records import Proposal, Review
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.models.steps import cause_of
from routines_runner.proposals import description
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.proposals.description import Remark
from routines_runner.proposals.evidence import Evidence, evidence_of
from routines_runner.proposals.turns import Turn, runs_of, turns_of
from routines_runner.repo.git import git_of
from routines_runner.store.context import Context
from routines_runner.triggers.reply import author_of
from routines_runner.views.inbox import proposal_warnings
from routines_runner.views.pages import diffs
from routines_runner.views.pages.diffs import Diff, FileDiff, Room
from routines_runner.views.threads import Rerun, rerun_by_a_reply
from routines_runner.views.under_way import replies_to

_LONGEST_TITLE = 140


class ShownProposal(Struct, frozen=True):
    """A pending proposal as a person sees it. Only this `tip` can be accepted."""

    evidence: Evidence
    tip: str | None
    routine: Routine | None  # its file on disk, if that is valid
    diff: Diff | None
    error: str | None = None

    @property
    def proposal(self) -> Proposal:
        return self.evidence.proposal

    @property
    def title(self) -> str:
        return description.title(self.evidence, _LONGEST_TITLE)

    @property
    def has_verify(self) -> bool:
        return bool(self.evidence.last_pass or (self.routine and self.routine.verify))

    @property
    def remarks(self) -> list[Remark]:
        return description.remarks(self.evidence)


class ProposalPage(Struct, frozen=True):
    project: Project
    proposal: Proposal
    shown: ShownProposal | None  # None once it has been reviewed
    turns: tuple[Turn, ...]
    warnings: list[str]  # those that no turn has
    replying: list[Run]
    rerun: Rerun | None


def proposal_page(ctx: Context, proposal: Proposal, *, has_diff: bool = False) -> ProposalPage:
    """With `has_diff`, the page is only being updated. It keeps its diff, so none is read."""
    shown = None
    warnings = []
    if proposal.state is Review.PENDING:
        shown = shown_proposal(ctx, evidence_of(ctx, proposal), None if has_diff else diffs.PAGE)
        turns = shown.evidence.turns
        amiss = proposal_warnings(ctx, shown.evidence)
        of_its_runs = description.warnings(shown.evidence)
        warnings = [warning for warning in amiss if warning not in of_its_runs]
    else:
        turns = turns_of(ctx, proposal, runs_of(ctx, proposal), (), {})
    author = author_of(ctx, proposal)
    return ProposalPage(
        project=ctx.project,
        proposal=proposal,
        shown=shown,
        turns=turns,
        warnings=warnings,
        replying=replies_to(ctx, proposal),
        rerun=rerun_by_a_reply(ctx, author) if author else None,
    )


def shown_proposal(ctx: Context, evidence: Evidence, room: Room | None) -> ShownProposal:
    branch = ProposalBranch.holding(ctx, evidence.proposal)
    # The tip is read first: if the branch then moves, accepting fails rather than takes more.
    tip = evidence.tip or branch.tip()
    routine = ctx.library.routine_on_disk(evidence.proposal.routine)
    if room is None:
        return ShownProposal(evidence, tip, routine, None, evidence.trouble)
    try:
        patch = branch.diff()
    except RoutinesError as error:
        return ShownProposal(evidence, tip, routine, None, cause_of(error))
    return ShownProposal(evidence, tip, routine, diffs.read_diff(patch, room, git_of(ctx.project)))


def proposal_by_id(ctx: Context, proposal_id: str) -> Proposal | None:
    """Return one of the project's proposals."""
    proposal = ctx.store.proposals.get(proposal_id)
    if proposal is None or proposal.project != ctx.project.id:
        return None
    return proposal


def require_unchanged(ctx: Context, proposal: Proposal, seen: str) -> None:
    if ProposalBranch.holding(ctx, proposal).tip() != seen:
        raise RoutinesError(f"{proposal.branch} has changed; reload the page to see what it holds")


def changed_file(ctx: Context, proposal: Proposal, key: str, start: int) -> FileDiff:
    patch = ProposalBranch.holding(ctx, proposal).diff()
    return diffs.read_file(patch, key, start, git_of(ctx.project))


def paths_of(ctx: Context, proposal: Proposal, keys: list[str]) -> list[str]:
    """Return the paths of some files that its page has listed. They are absolute, and so clear."""
    files = diffs.files_with_keys(ProposalBranch.holding(ctx, proposal).diff(), keys)
    return [str(ctx.project.top / file.path) for file in files]
