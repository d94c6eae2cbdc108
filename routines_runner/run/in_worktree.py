"""An attempt in a worktree of its own: prepare that, and afterwards save, screen and remove it."""

import posixpath
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.outcomes import Reason, Status, failed
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.work import Start, Work
from routines_runner.repo import diffs, markers, private_git, snapshot
from routines_runner.repo.commits import read_commits
from routines_runner.repo.diffs import Entry
from routines_runner.repo.masking import mask_settings
from routines_runner.repo.messages import trailers
from routines_runner.repo.names import run_ref
from routines_runner.repo.snapshot import Saved, Snapshot
from routines_runner.repo.worktree import Worktree
from routines_runner.run import leftovers, log, mise, own_code
from routines_runner.run.commit_words import message_for
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.redirect import Redirect
from routines_runner.run.screening import screen
from routines_runner.run.workspace import Note, Workspace, worktree_of
from routines_runner.system import globs, machine, paths, trash
from routines_runner.system.text import one_line, some_of

# With one of these, Poetry or uv would install the worktree into the owner's own environment.
_ACTIVATED = {"VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"}


class InWorktree(Workspace):
    worktree: Worktree

    def __init__(self, plan: RunPlan, start: Start, folder: AttemptFolder) -> None:
        super().__init__(plan)
        self.worktree = worktree_of(plan)
        self.root = self.worktree.root
        self._start = start
        self._folder = folder
        self._redirect = Redirect(plan.project.top, self.worktree.folder, self._paths_on_base)
        self._checked_out = start.base_commit  # the commit whose files `prepare` has put there

    def prepare(self, note: Note) -> Work:
        plan = self.plan
        routine = plan.routine
        for remark in (*self._start.remarks, *_about_the_proposal(self._start)):
            note(remark)
        work, commit = self._check_out()
        self._checked_out = commit
        if routine.is_agent and commit != self._start.on_base:
            named = (posixpath.normpath(plan.project.prefix + file) for file in routine.mcp_config)
            masked = mask_settings(self.worktree, self._start.on_base, commit, named)
            work = replace(work, masked=masked)
        if work.masked:
            note(f"Until they are reviewed, the changes to {some_of([*work.masked])} are hidden.")
        for pattern in routine.copy:
            if not globs.find_contents(plan.project.root, [pattern]):
                note(f"`copy` names {pattern}, which matches nothing in {plan.project.root}.")
        work = replace(work, copied=tuple(self.worktree.copy_ignored(routine.copy)))
        for name in work.copied:
            self._redirect.in_copy(self.worktree.folder / name)
        self.enclosure.lend_git(self.worktree)
        self._folder.work.write(work)
        return work

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        routine = self.plan.routine
        own = dict(env)
        # Without its `.git` file, git must not go on to find a repository further up.
        own["GIT_CEILING_DIRECTORIES"] = str(self.worktree.folder.parent)
        if routine.setup:
            for name in _ACTIVATED - routine.env.keys():
                own.pop(name, None)
        return own | mise.trust(self.plan, self.worktree, self._checked_out, env)

    def redirected(self, env: Mapping[str, str]) -> dict[str, str]:
        routine = self.plan.routine
        if not routine.verify:
            return {}
        return own_code.variables(routine, self.root / routine.cwd, self._redirect, env)

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        """Show `setup` the newer side of each conflict. It could not read a manifest's markers."""
        committed = self._start.carried or self._start.base_commit
        files = self._marked_since(committed)
        if files:
            self.worktree.write_files(committed, files)
        try:
            yield
        finally:
            if files:
                self.worktree.write_files(self._checked_out, files)

    def _marked_since(self, commit: str) -> list[str]:
        """Return the files that the commit has, and that were checked out with markers."""
        if not self._start.open_conflicts:
            return []
        git = self.worktree.refs
        changes = diffs.changes(git, commit, self._checked_out)
        marked = markers.marked_files(git, commit, self._checked_out)
        return [path for path in marked if changes[path][0].mode != diffs.ABSENT]

    def after_setup(self) -> None:
        """Record what `setup` has left behind. What it has staged is no proposal by itself."""
        if work := self._folder.work.read():
            now = self._files_now(work).tree
            trees = leftovers.trees_of_setup(self.worktree, self._checked_out, now)
            work = replace(work, left_by_setup=trees)
            if work.after_setup is None and not work.start.unfinished:
                work = replace(work, after_setup=trees[0])
            self._folder.work.write(work)

    @contextmanager
    def verifying(self) -> Iterator[None]:
        """Fix the result, so that nothing that `verify` or a stray process writes can join it."""
        work = self._folder.work.read()
        assert work
        reports = None
        with suppress(RoutinesError, OSError):  # saving meets that again, and keeps the worktree
            files = self._files_now(work)
            work = replace(work, given_to_verify=files.tree, unmerged=files.unmerged)
            self._folder.work.write(work)
            reports = leftovers.Reports(self.worktree, files)
        yield
        if reports and (rewritten := reports.rewritten()):
            self._folder.work.write(replace(work, left_by_verify=rewritten))

    def conclude(self, result: RunResult, secrets: Mapping[str, str]) -> RunResult:
        message = message_for(self.plan, result)
        work, warnings = self._save_and_remove(message)
        is_worth_a_wait = result.outcome.status is Status.SUCCEEDED
        while is_worth_a_wait and work and work.kept_folder and self._wait_for_room():
            work, warnings = self._save_and_remove(message)
        if work is None:
            return result.with_warnings(warnings)
        result = replace(result, work=work, permanent=result.permanent or bool(work.kept_folder))
        if work.kept_folder and not work.commit and result.outcome.status is Status.SUCCEEDED:
            cause = "; ".join(warnings)
            summary = f"Nothing was proposed: {cause}. It said: {result.outcome.summary}"
            result = replace(result, outcome=failed(Reason.ERROR, summary))
            warnings = []
        return screen(self.plan, result, work, secrets).with_warnings(warnings)

    def _paths_on_base(self) -> set[str]:
        options = ("-r", "-t", "--full-tree", "--name-only")
        return set(self.worktree.refs.names("ls-tree", *options, self._start.base_commit))

    def _check_out(self) -> tuple[Work, str]:
        """Make the worktree. Return its work, and the commit that has the same files as it."""
        start = self._start
        reviewed = self.enclosure.reviewed_commit(start)
        if earlier := self.plan.run.request.work_to_resume:
            return self._resume(earlier, reviewed)
        commit = start.carried or start.base_commit
        self.worktree.create(commit, reviewed)
        if start.unfinished:
            self.worktree.stage(start.unfinished, start.on_base)
        return Work(start, commit, continued=bool(start.carried)), start.unfinished or commit

    def _resume(self, earlier: Work, reviewed: str | None) -> tuple[Work, str]:
        run = self.plan.run
        commit = earlier.commit or earlier.handed_over
        self.worktree.create(commit, reviewed)
        # The commit that saved the failed attempt is titled with its failure, so it is made anew.
        [last] = read_commits(self.worktree.git, "-1", commit)
        if earlier.commit and last.message.endswith(trailers(run.routine, run.id)):
            self.worktree.uncommit(last.parents[0])
        work = Work(
            earlier.start, earlier.handed_over, earlier.continued, after_setup=earlier.after_setup
        )
        return work, commit

    def _files_now(self, work: Work) -> Snapshot:
        """Take in the steps' commits, and read the folder."""
        moved = self.enclosure.moved_refs(self.worktree)
        before = self.worktree.head(otherwise=work.handed_over)
        head = private_git.import_commits(self.worktree, before, moved)
        return snapshot.take(self.worktree, work, head)

    def _files_to_save(self, work: Work) -> Snapshot:
        if work.given_to_verify is None:
            return self._files_now(work)
        # What `verify` commits is no part of the result, but the enclosure must see what it left.
        self.enclosure.moved_refs(self.worktree)
        head = self.worktree.head(otherwise=work.handed_over)
        return snapshot.of_tree(self.worktree, work, head, work.given_to_verify, work.unmerged)

    def _save_and_remove(self, message: str) -> tuple[Work | None, list[str]]:
        """Return the saved work, and warnings. If its folder is kept, they say why."""
        warnings: list[str] = []
        work = self._folder.saved.read()
        if work is None:
            work = self._folder.work.read()
            if work:
                work, warnings = self._save(work, message)
        if work and work.kept_folder:
            cause = "; ".join(warnings)
            if not self.plan.is_disposable:
                return work, [f"{cause}; the worktree is kept at {work.kept_folder}"]
            work = replace(work, kept_folder=None)
            warnings = [f"{cause}, so a real run would keep its worktree"]
        if trouble := self.remove():
            warnings.append(trouble)
        return work, warnings

    def _wait_for_room(self) -> bool:
        """Wait while a disk is full. Return whether one was, and has room now."""
        disks = (paths.state_dir(), self.plan.project.root)
        full = next((disk for disk in disks if machine.full_disk(disk)), None)
        if full is None:
            return False
        log.append_note(self.plan.run, f"Its changes are saved once there is room on {full}.")
        while machine.full_disk(full):
            if self._folder.interruption():
                return False
            time.sleep(machine.ROOM_RECHECK_SECONDS)
        return True

    def remove(self) -> str | None:
        """Remove the worktree. Return a warning if that fails."""
        try:
            trash.discard(self.worktree.folder)
            self.worktree.remove()
        except (RoutinesError, OSError) as error:
            return f"the worktree at {self.worktree.folder} could not be removed ({error})"
        return None

    def _save(self, work: Work, message: str) -> tuple[Work, list[str]]:
        run = self.plan.run
        folder = str(self.worktree.folder)
        try:
            private_git.end_loan(self.worktree)
            files = self._files_to_save(work)
            work = replace(work, unmerged=files.unmerged)
            ref = run_ref(run.id, run.attempts)
            left = leftovers.of_setup(self.worktree, work, files) | leftovers.of_tests(work, files)
            saved = snapshot.save(self.worktree, work, files, ref, message, left)
            work = replace(work, commit=saved.commit)
            if saved.unsaved:
                cause = f"a commit cannot hold the changes in {some_of(saved.unsaved)}"
                return replace(work, kept_folder=folder), [cause]
            self._folder.saved.write(work)
            return work, list(self._warnings_about(work, files, saved, left))
        except (RoutinesError, OSError) as error:
            cause = f"its changes could not be saved ({one_line(str(error))})"
            return replace(work, kept_folder=folder), [cause]

    def _warnings_about(
        self, work: Work, files: Snapshot, saved: Saved, left: Mapping[str, Entry]
    ) -> Iterator[str]:
        """Yield each way in which the saved commit is not what a person would expect."""
        if saved.abandoned and not saved.commit:
            yield f"it switched away from its commits, which are at {some_of(saved.abandoned)}"
        replaced = [path for path in files.changes if path in work.masked]
        if saved.commit and replaced:
            yield (
                f"it replaced the unreviewed changes to {some_of(replaced)}, which were "
                f"hidden from it; they are in {work.handed_over[:10]}"
            )
        if altered := [path for path in self._altered_by_verify(work, files) if path not in left]:
            yield f"what `verify` changed in {some_of(altered)} is left out"
        tracked = [path for path, entry in left.items() if entry.mode != diffs.ABSENT]
        if saved.commit and tracked:
            fix = "to propose that, end `setup` with `git add -u`"
            yield f"what `setup` changed in {some_of(tracked)} is left out; {fix}"

    def _altered_by_verify(self, work: Work, given: Snapshot) -> list[str]:
        """Return the files that `verify` changed, but not those that it added, such as reports."""
        if not work.given_to_verify:
            return []
        now = snapshot.take(self.worktree, work, given.head)
        changes = diffs.changes(self.worktree.refs, given.tree, now.tree)
        return [path for path, (old, _) in changes.items() if old.mode != diffs.ABSENT]


def _about_the_proposal(start: Start) -> Iterator[str]:
    if start.carried:
        yield f"Continuing from the pending proposal, on top of {start.base}."
    if files := [conflict.path for conflict in start.open_conflicts]:
        yield f"Earlier changes conflict in {some_of(files)}, which it is asked to resolve."
    if files := [conflict.path for conflict in start.left_out]:
        yield f"Earlier changes conflict in {some_of(files)}, so it starts without those."
