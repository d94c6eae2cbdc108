"""Show, accept or reject a proposal."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.errors import RoutinesError, UsageError, command
from routines_runner.models.records import Proposal, Review
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.operations.authority import inside_a_run, require_a_person
from routines_runner.operations.teams import tell_the_team
from routines_runner.proposals import remote_copy, reviews
from routines_runner.proposals.base import describe_dropped, fork_of, rewrite_branch
from routines_runner.proposals.partial import Split, split
from routines_runner.repo import branches, diffs, merging
from routines_runner.repo.commits import git_as_user, sign
from routines_runner.repo.git import GitError, git_of
from routines_runner.repo.messages import commit_message
from routines_runner.run.undo.patch import checkout_patch
from routines_runner.store.context import Context
from routines_runner.system.text import clean
from routines_runner.team.exchange import share
from routines_runner.views.lookup import context_of, routine_name

_LONGEST_REASON = 2000


class Reviewed(Struct, frozen=True):
    proposal: Proposal
    commit: str  # the new tip of the base, or the tip that was dropped
    remarks: list[str]
    part: Split | None = None  # if only some of its files were accepted


def find_proposal(ctx: Context, name: str, item: str | None) -> Proposal:
    if run := ctx.store.runs.get(name):
        raise UsageError(_is_no_proposal(run))
    name = routine_name(ctx, name)
    share(ctx, name)
    pending = [p for p in reviews.pending_proposals(ctx, name) if item in (None, p.item)]
    if len(pending) > 1:
        items = merging.some_of([proposal.item for proposal in pending])
        raise UsageError(f"{name} has several proposals; choose one with --item: {items}")
    if not pending:
        which = f" for the item '{item}'" if item else ""
        fix = "`routines inbox` lists them"
        if (last := ctx.store.runs.last_completed(ctx.project.id, name)) and last.checkout_changes:
            fix = f"for what its last run changed in the checkout, give that run's id, {last.id}"
        raise UsageError(f"{name} has no pending proposal{which}; {fix}")
    return pending[0]


def _is_no_proposal(run: Run) -> str:
    if not run.kind.is_real:
        fix = f"{command('trigger', run.routine)} makes a real run"
        return f"run {run.id} is a try, which proposes nothing; {fix}"
    if run.checkout_changes:
        return f"the changes of run {run.id} are in your checkout already; commit those you want"
    fix = f"for a proposal, give its routine's name, {run.routine}"
    return f"run {run.id} has changed nothing in your checkout; {fix}"


def proposal_diff(ctx: Context, proposal: Proposal, *options: str) -> str:
    return diffs.patch(git_of(ctx.project), *_ends(ctx, proposal), *options)


def diff(ctx: Context, name_or_run: str, item: str | None = None, *options: str) -> str:
    """Return a routine's pending proposal against its base, or what one run changed."""
    run = ctx.store.runs.get(name_or_run)
    if run is None:
        proposal = find_proposal(ctx, name_or_run, item)
        git, ends = git_of(ctx.project), _ends(ctx, proposal)
        if not inside_a_run(ctx.store):
            with reviews.proposals_lock(ctx.project):
                ctx.store.proposals.update(proposal, shown=diffs.fingerprint(git, *ends))
        return diffs.patch(git, *ends, *options)
    if run.checkout_changes:
        return checkout_patch(run.id, *options)
    if not (run.commit and run.base_commit):
        raise UsageError(f"run {run.id} saved no changes")
    git = git_of(context_of(ctx, run).project)
    if git.resolve(run.commit) is None:
        raise UsageError(f"the commit of run {run.id} is no longer in the repository")
    return diffs.patch(git, run.base_commit, run.commit, *options)


def changes_of(ctx: Context, run: Run) -> str | None:
    """Such as "1 file changed, 2 insertions(+)". None if it changed nothing, or `gc` took that."""
    return _diffstat(ctx, run, "--shortstat").strip() or None


def changed_files(ctx: Context, run: Run) -> str:
    """A line for each file, and then the sum."""
    return _diffstat(ctx, run, "--stat=80,60,50")


def _diffstat(ctx: Context, run: Run, form: str) -> str:
    with suppress(RoutinesError):
        return diff(ctx, run.id, None, form)
    return ""


def accept(
    ctx: Context,
    name: str,
    item: str | None = None,
    *,
    squash: bool = False,
    seen: str | None = None,
    only: Sequence[str] = (),
) -> Reviewed:
    """`seen` is the tip that the person looked at. Without it, the last `diff` counts."""
    require_a_person(ctx.store, "accept a proposal")
    proposal, project, remarks = find_proposal(ctx, name, item), ctx.project, []
    base = reviews.local_base(project, proposal.base)
    with reviews.proposals_lock(project):
        proposal, tip = _current(ctx, proposal, seen)
        old = branches.tip(project, base)
        if old is None:
            fix = f"create it or rename one to that, or merge {proposal.branch} by hand"
            raise UsageError(f"{base} is no local branch; {fix}")
        held = diffs.fingerprint(git_of(project), *_ends(ctx, proposal))
        if not seen and proposal.shown not in (None, held):
            raise RoutinesError(
                f"{proposal.branch} has changed since you looked; {_look_again(proposal)}"
            )
        part = split(ctx, proposal, *_ends(ctx, proposal), only) if only else None
        try:
            if part:
                branches.require_idle(project, proposal.branch)
                new = _merged(ctx, _as_part(proposal, part), old, part.taken, squash=True)
            else:
                new = _merged(ctx, proposal, old, tip, squash=squash)
            try:
                new = sign(project, new, [old, "--remotes"])
            except GitError as error:
                remarks.append(f"Warning: {error}.")
            merging.advance(project, base, old=old, new=new)
        except GitError as error:
            refusal = f"{proposal.branch} was not merged into {base}, and nothing changed"
            raise RoutinesError(f"{refusal}: {error}") from None
        if part:
            _leave_the_rest(ctx, proposal, tip, part)
        else:
            reviews.close(ctx, proposal, Review.ACCEPTED, tip)
    if base != proposal.base:
        can_push = git_of(project).is_ancestor(proposal.base, new)
        first = "" if can_push else f" It has commits that {base} lacks, so sort that out first."
        remarks.append(
            f"Runs start from {proposal.base}, so push {base} for them to see this.{first}"
        )
    if part and proposal.pushed:
        remarks.append("The remote's copy has all the files until the next run pushes the rest.")
    elif proposal.pull_request and not git_of(project).is_ancestor(tip, new):
        remarks.append(
            f"The forge cannot see that these are its commits; close {proposal.pull_request}."
        )
    return Reviewed(proposal, new, [*remarks, *tell_the_team(ctx, proposal.routine)], part)


def _as_part(proposal: Proposal, part: Split) -> Proposal:
    return replace(
        proposal, summary=f"{proposal.summary} (only {merging.some_of(part.taken_files)})"
    )


def _leave_the_rest(ctx: Context, proposal: Proposal, tip: str, part: Split) -> None:
    proposal = rewrite_branch(ctx, proposal, tip, part.left)
    if proposal.shown:  # the rest was part of what they saw
        shown = diffs.fingerprint(git_of(ctx.project), *_ends(ctx, proposal))
        ctx.store.proposals.update(proposal, shown=shown)


def reject(
    ctx: Context,
    name: str,
    item: str | None = None,
    *,
    reason: str = "",
    seen: str | None = None,
    speaker: Speaker = Speaker.OWNER,
) -> Reviewed:
    require_a_person(ctx.store, "reject a proposal")
    if len(reason) > _LONGEST_REASON:
        raise UsageError(f"a reason may have {_LONGEST_REASON:,} characters at most")
    proposal, remarks = find_proposal(ctx, name, item), []
    with reviews.proposals_lock(ctx.project):
        proposal, tip = _current(ctx, proposal, seen)
        proposal = replace(proposal, reason_relayed=speaker is not Speaker.OWNER)
        reviews.drop_branch(ctx.project, proposal, tip)
        reviews.close(ctx, proposal, Review.REJECTED, tip, clean(reason).strip() or None)
        try:
            remote_copy.withdraw(ctx, proposal)
        except RoutinesError as error:
            remarks.append(f"The remote was not tidied: {error}")
    remarks += tell_the_team(ctx, proposal.routine)
    if (now := ctx.store.proposals.get(proposal.id)) and now.state is Review.PENDING:
        cause = f"a teammate's run has just added to {proposal.branch}"
        raise RoutinesError(f"it is still pending, as {cause}; {_look_again(proposal)}")
    return Reviewed(proposal, tip, remarks)


def _current(ctx: Context, proposal: Proposal, seen: str | None) -> tuple[Proposal, str]:
    fresh, tip = ctx.store.proposals.get(proposal.id), branches.tip(ctx.project, proposal.branch)
    if not (fresh and tip and fresh.state is Review.PENDING and seen in (None, tip)):
        raise RoutinesError(f"{proposal.branch} has just changed; {_look_again(proposal)}")
    return fresh, tip


def _look_again(proposal: Proposal) -> str:
    item = ("--item", proposal.item) if proposal.item else ()
    return f"look again with {command('diff', proposal.routine, *item)}"


def _ends(ctx: Context, proposal: Proposal) -> tuple[str, str]:
    """Return the base's tip and the branch's. Raises while it holds a commit that was dropped."""
    base, tip = (
        branches.resolve_base(ctx.project, proposal.base),
        branches.tip(ctx.project, proposal.branch),
    )
    if base is None or tip is None:
        raise GitError(f"{proposal.branch} or its base, {proposal.base}, is gone; restore it")
    if (fork := fork_of(ctx, proposal, tip)).dropped:
        raise GitError(describe_dropped(proposal, fork))
    return base, tip


def _merged(ctx: Context, proposal: Proposal, into: str, tip: str, *, squash: bool) -> str:
    """Return a commit that follows `into`, with the proposal's changes and no others."""
    git, fork = git_as_user(ctx.project, author_too=True), fork_of(ctx, proposal, tip)
    message = partial(commit_message, proposal.summary, proposal.routine, proposal.run)
    lacking = [point for point in fork.points if not git.is_ancestor(point, into)]
    if lacking and _is_only_behind(ctx, proposal, into, lacking):
        into = lacking[0]
    elif lacking:
        try:
            tip = fork.carry(message(), onto=into)
        except merging.ConflictError as error:
            raise GitError(
                f"{error}; it builds on commits of {proposal.base}, so pull first"
            ) from None
    if squash:
        return git.commit(merging.merged_tree(git, into, tip), [into], message())
    if git.is_ancestor(into, tip):
        return tip
    return merging.merge(git, into, tip, message(f"Merge branch '{proposal.branch}'"))


def _is_only_behind(ctx: Context, proposal: Proposal, local: str, lacking: list[str]) -> bool:
    """Whether the reflog shows that the local base never had these commits, so dropped none."""
    git = git_of(ctx.project)
    former = branches.former_tips(ctx.project, reviews.local_base(ctx.project, proposal.base))
    ever_had = git.ask("merge-base", "--all", lacking[0], *former) if former else None
    return ever_had == local and all(git.is_ancestor(local, commit) for commit in lacking)
