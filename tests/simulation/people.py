"""What people do. Each step is given the clone that they sit at."""

import os
import re
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from routines_runner.errors import RoutinesError
from routines_runner.models.replies import Speaker
from routines_runner.operations import (
    accepting,
    items,
    manual_runs,
    mending,
    replies,
    review,
    tries,
)
from routines_runner.operations.projects import registered
from tests.simulation import events
from tests.simulation.promises import accept_breaks_no_base, by_the_owner

# Starting runs.


def trigger(clone, letter):
    def queue(caller):
        ctx = clone.ctx
        order = manual_runs.prepare(ctx, clone.names[letter], manual_runs.TriggerOptions()).result
        manual_runs.queue_manual(registered(ctx), order.routine, order.request, caller)

    clone.as_caller(queue)


def try_out(clone, letter):
    def queue(caller):
        ctx = registered(clone.ctx)
        definition = ctx.library.require(clone.names[letter])
        tries.queue(ctx, tries.prepare(ctx, definition, tries.TryOptions()), caller)

    clone.as_caller(queue)


def reply(clone, number):
    def queue(caller):
        ctx, run = replies.target(clone.ctx, _run(clone, number).id)
        replies.queue_reply(ctx, run, Speaker.OWNER, "Use tabs.", caller)

    clone.as_caller(queue)


def redo(clone, letter, item_id):
    name = clone.names[letter]
    with suppress(RoutinesError):
        if item := items.item_to_redo(clone.ctx, name, item_id):
            clone.world.memory.asked_again[letter, item_id] = len(clone.world.jobs)
            clone.as_caller(partial(items.queue_redo, clone.ctx, name, item))


def approve(clone, number):
    clone.routines("approve", _run(clone, number).id)


def cancel(clone, number):
    run = _run(clone, number)
    clone.world.memory.cancelled.add(run.id)
    with suppress(RoutinesError):  # not the command, which would wait for the supervisor
        manual_runs.cancel(clone.ctx, run.id)


def _run(clone, number):
    """Runs are given by their place in the history, since their ids are random."""
    return list(clone.runs.values())[number]


# Reviewing.


class _Attending(accepting.Progress):
    """Takes the `verify` of a merge to its end, or cancels it if it has to wait for a slot."""

    def __init__(self, clone):
        self._clone = clone

    def attend(self, ctx, queue):
        clone = self._clone
        queued = []
        clone.as_caller(lambda caller: queued.append(queue(caller)))
        if not queued:
            raise RoutinesError("it could not be queued")
        [run] = queued
        ctx.store.database.close()  # before the supervisor is forked
        started = [supervisor.run.id for supervisor in clone.supervisors]
        if run.id in started:
            events.advance(clone, which=started.index(run.id))
        else:
            manual_runs.cancel(ctx, run.id)
        return ctx.store.runs.fresh(run)


@by_the_owner
def accept(clone, letter, item=""):
    with _accepting(clone) as (ctx, merged):
        report = review.accept(ctx, clone.names[letter], item, progress=_Attending(clone))
        merged += filter(None, [report.result])


@by_the_owner
def accept_all(clone):
    with _accepting(clone) as (ctx, merged):
        options = accepting.AcceptOptions(progress=_Attending(clone))
        merged += accepting.accept_all(ctx, None, options).result


@contextmanager
def _accepting(clone):
    """Give a list for what was merged, and check that afterwards."""
    clone.forget_project()  # so that the routines' files are read anew, as by a command
    ctx = clone.ctx
    merged = []
    with suppress(RoutinesError):
        yield ctx, merged
    ctx.store.database.close()
    clone.forget_project()
    for each in merged:
        accept_breaks_no_base(clone, each)


def mend(clone, letter, item=""):
    def queue(caller):
        mending.prepare(clone.ctx, clone.names[letter], item).queue(Speaker.OWNER, caller)

    clone.as_caller(queue)


def drop(clone, number):
    """Only what that run has changed may go."""
    run = _run(clone, number)
    if clone.routines("drop", run.id).code == 0:
        tokens_in = partial(clone.world.tokens_in, clone.repo)
        clone.world.memory.rejected |= tokens_in(run.commit) - tokens_in(run.base_commit)


def reject(clone, letter, item=""):
    memory = clone.world.memory
    clone.routines("reject", clone.names[letter], "--item", item)
    proposals = clone.ctx.store.proposals.all()  # it may have heard of a teammate's first
    memory.verdicts_sought |= {p.id for p in proposals if (p.routine[0], p.item) == (letter, item)}
    for ref, commit in clone.world.refs_of(clone.repo).items():
        if ref.endswith("/reviewed") and clone.refs.get(ref) != commit:
            memory.rejected |= clone.world.tokens_in(clone.repo, commit)


@by_the_owner
def delete_branch(clone, letter, item=""):
    """That rejects a proposal only if no other copy is meant to exist."""
    [proposal] = [p for p in clone.pending if (p.routine[0], p.item) == (letter, item)]
    clone.repo.git("branch", "-q", "-D", proposal.branch)
    if not clone.world.specs[letter].is_pushed:
        tip = clone.refs[f"refs/heads/{proposal.branch}"]
        clone.world.memory.rejected |= clone.world.tokens_in(clone.repo, tip)
        clone.world.memory.verdicts_sought.add(proposal.id)


def look_at(clone, command):
    """Use a command that only shows things."""
    trace = clone.folder / "trace"
    trace.write_text("")
    os.environ["GIT_TRACE"] = str(trace)
    try:
        clone.routines(*(clone.names.get(word, word) for word in command))
    finally:
        del os.environ["GIT_TRACE"]
    requests = re.findall(r"built-in: git (?:fetch|ls-remote|push)|gh pr", trace.read_text())
    assert clone.is_online or len(requests) <= 1, f"it waited for the remote again: {requests}"


# Switching.


def enable(clone, letter):
    if clone.routines("enable", clone.names[letter], "--no-warmup").code == 0:
        clone.wants_on.add(letter)


def disable(clone, letter):
    if clone.routines("disable", clone.names[letter]).code == 0:
        clone.wants_on.discard(letter)
        clone.world.memory.disabled.add((clone.name, letter))


@by_the_owner
def move_repository(clone):
    clone.forget_project()
    clone.repo.root = clone.repo.root.rename(clone.folder / f"{clone.repo.root.name}-moved")
    clone.routines("enable", "--moved", "--no-warmup")


# Working in the repository. All but `commit_note` need the remote.


@by_the_owner
def commit_note(clone):
    world = clone.world
    world.notes += 1
    clone.repo.commit({f"notes/n{world.notes}": "A note.\n"}, f"Note n{world.notes}")


@by_the_owner
def commit_conflict(clone):
    clone.repo.commit({"contested.txt": f"{clone.name} at {clone.world.now}\n"})


@by_the_owner
def ban_a_change(clone, letter, item=""):
    """Commit what merges cleanly with a proposal, and fails `verify` together with it."""
    [proposal] = [p for p in clone.pending if (p.routine[0], p.item) == (letter, item)]
    tokens = clone.world.tokens_in(clone.repo, proposal.commits[-1]) - clone.world.memory.accepted
    if tokens:
        first = next(job.token for job in clone.world.jobs if job.token in tokens)
        clone.repo.commit({f"banned/{first}": f"At {clone.world.now}.\n"})


@by_the_owner
def pull_and_push(clone):
    _pull(clone)
    _push(clone)


@by_the_owner
def rewrite_base(clone):
    _pull(clone)
    clone.repo.write("README.md", f"Rewritten at {clone.world.now}.\n")
    clone.repo.git("commit", "-q", "--amend", "--no-edit", "README.md")
    _push(clone, "--force")


@by_the_owner
def edit_file(clone, letter, change):
    spec = clone.world.specs[letter]
    changes = {
        "prompt": {"edits": spec.edits + 1},
        "powers": {"retries": spec.retries + 1},
        "typo": {"is_broken": not spec.is_broken},
        "name": {"renames": spec.renames + 1},
    }
    _pull(clone)
    clone.world.specs[letter] = replace(spec, **changes[change])
    clone.repo.git("rm", "-q", "-r", ".claude/routines")
    clone.repo.commit(clone.world.routine_files())
    _push(clone)


@by_the_owner
def rename(clone, letter):
    """Follow the new name that somebody has given the file."""
    _pull(clone)
    new = clone.world.specs[letter].name
    has_state = letter in clone.switches or any(r.routine[0] == letter for r in clone.runs.values())
    if not has_state or clone.routines("rename", clone.names[letter], new).code == 0:
        clone.names[letter] = new


def _pull(clone):
    repo = clone.repo
    try:
        repo.git("pull", "-q", "--no-rebase", "--no-edit", "-X", "theirs")
    except AssertionError:  # each side has renamed a routine, and the base was rewritten between
        repo.git("rm", "-q", "-r", "-f", ".claude/routines")
        repo.git("checkout", "-q", "MERGE_HEAD", "--", ".claude/routines")
        repo.git("commit", "-q", "--no-edit")


def _push(clone, *options):
    """Its answer may be lost, but it is carried out."""
    argv = ["git", "-C", clone.repo.root, "push", "-q", *options, "origin", "main"]
    subprocess.run(argv, capture_output=True, check=False)
