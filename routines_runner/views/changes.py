"""What a run has changed."""

from routines_runner.errors import RoutinesError, UsageError
from routines_runner.models.runs import Run
from routines_runner.models.steps import Action, Step, UsageStepError
from routines_runner.repo import diffs
from routines_runner.repo.git import Git, git_of
from routines_runner.run.undo.patch import checkout_patch
from routines_runner.store.context import Context
from routines_runner.system import known_secrets
from routines_runner.views.lookup import context_of


def run_diff(ctx: Context, run: Run, *options: str) -> str:
    """Return the patch of a run's own changes. `options` are those of `git diff`."""
    if run.checkout_changes:
        return _without_secrets(checkout_patch(run.id, *options))
    if patch := _since_earlier_turn(ctx, run, *options):
        return _without_secrets(patch)
    if not (run.commit and run.base_commit):
        so_far = "saved no changes" if run.ended else f"is still {run.status}; wait for it"
        raise UsageError(f"run {run.id} {so_far}")
    git = git_of(context_of(ctx, run).project)
    if git.resolve(run.commit) is None:
        raise UsageError(f"the commit of run {run.id} is no longer in the repository")
    return _without_secrets(diffs.patch(git, run.base_commit, run.commit, *options))


def _since_earlier_turn(ctx: Context, run: Run, *options: str) -> str | None:
    """Return the patch of a run that began with another's unproposed changes, without those."""
    if run.is_try:  # which shows all that a real run would have proposed
        return None
    situation = ctx.store.situations.get(run.id) if run.base_commit else None
    start = situation.start if situation else None
    # One that took all of those back has no commit.
    result = run.commit or (run.base_commit if run.succeeded else None)
    if not (start and start.unfinished and result):
        return None
    git = git_of(context_of(ctx, run).project)
    under = f"{start.unfinished}^"
    found = git.resolve_all(under, result)
    if result not in found or found.get(under) != run.base_commit:
        return None
    patch = diffs.between(git, start.unfinished, result, *options)
    if not patch and start.unfinished_run:
        cause = f"run {run.id} left the changes that it began with as they were"
        raise UsageStepError(Step(cause, "see {}", Action.SEE_CHANGES, start.unfinished_run))
    return patch


def _without_secrets(patch: str) -> str:
    """Redact a run's patch. It may hold a secret: the run failed for that, or edited `.env`."""
    return known_secrets.redactor_without_words()(patch)


def pager_of(ctx: Context) -> str:
    """Return the shell command that git pages with."""
    return Git(ctx.project.top, {}).ask("var", "GIT_PAGER") or "cat"


def changes_of(ctx: Context, run: Run) -> str | None:
    """Return words such as "1 file changed, 2 insertions(+)"."""
    return _diffstat(ctx, run, "--shortstat").strip() or None


def changed_files(ctx: Context, run: Run) -> str:
    """Return a line for each file, and then the sum."""
    return _diffstat(ctx, run, "--stat=80,60,50")


def _diffstat(ctx: Context, run: Run, form: str) -> str:
    try:
        return run_diff(ctx, run, form)
    except RoutinesError:  # it changed nothing, or `gc` has taken its commit
        return ""
