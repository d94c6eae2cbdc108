"""The one check on a run's commits, before any is proposed, pushed or handed to another run."""

import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.outcomes import Reason, failed
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.work import Work
from routines_runner.repo import diffs, history, markers, transfer
from routines_runner.repo.commits import git_as_user
from routines_runner.repo.git import git_of
from routines_runner.repo.history import Blob
from routines_runner.repo.names import run_ref
from routines_runner.run.leaks import Leaks
from routines_runner.system import globs
from routines_runner.system.redactor import Redactor
from routines_runner.system.text import one_line, some_of

_MARKER_SIZE = 7


def screen(plan: RunPlan, result: RunResult, work: Work, secrets: Mapping[str, str]) -> RunResult:
    """Fail a run whose work must not be proposed, and mark the refs that must not be pushed."""
    try:
        screening = _Screening(plan, work, secrets)
        objection = screening.objection()
        work = screening.cleared_work()
    except (RoutinesError, OSError) as error:
        objection = f"Its work could not be checked: {error}"
        work = replace(work, is_withheld=True)
    if objection and result.outcome.is_done:
        summary = one_line(Redactor(secrets)(objection), 1000)
        result = replace(result, outcome=failed(Reason.VERIFY, summary))
    return replace(result, work=work)


class _Screening:
    def __init__(self, plan: RunPlan, work: Work, secrets: Mapping[str, str]) -> None:
        self._plan = plan
        self._work = work
        self._secrets = secrets
        self._git = git_of(plan.project)
        self._ref = run_ref(plan.run.id, plan.run.attempts)
        self._tip = work.commit or work.handed_over  # which has the pending proposal
        self._leaks = Leaks(plan, work.start, secrets)
        self._faults = self._leaks.in_files(self._tip)  # in any commit that the base lacks
        self._unmended = self._unmended_faults()
        self._unresolved = self._unresolved_files()

    def objection(self) -> str | None:
        if self._unmended:
            return self._describe_unmended()
        if self._unresolved:
            return f"Nothing was proposed, as a merge is unresolved in {some_of(self._unresolved)}."
        if outside := self._outside_paths():
            patterns = ", ".join(self._plan.routine.paths)
            return f"It changed {some_of(outside)}, which `paths: {patterns}` does not allow."
        return None

    def cleared_work(self) -> Work:
        """Return the work without what has been mended in its history, and with what must stay."""
        work = self._work if self._unmended else self._with_clean_history()
        other_refs = transfer.local_refs(self._plan.project, self._plan.run.id)
        other_refs.pop(self._ref, None)
        withheld = [ref for ref, commit in other_refs.items() if self._leaks.any_in(commit)]
        return replace(
            work,
            withheld_refs=tuple(withheld),
            is_withheld=bool(self._unmended),
            has_markers=bool(self._unresolved),
        )

    def _unmended_faults(self) -> dict[Blob, str]:
        """Return the faults that the files still have, or that this attempt has committed."""
        if not self._faults:
            return {}
        previous = self._plan.run.request.previous
        inherited = [self._work.handed_over, *self._leaks.commits_of_others]
        if previous and previous.work and previous.work.commit:
            inherited.append(previous.work.commit)
        ids = {blob.id for blob in history.added_blobs(self._git, self._tip, inherited)}
        ids |= self._files_at_tip().keys()
        return {blob: fault for blob, fault in self._faults.items() if blob.id in ids}

    def _files_at_tip(self) -> dict[str, str]:
        """Return the paths of the files that differ from the base's, by their blobs' ids."""
        changes = diffs.changes(self._git, self._work.start.on_base, self._tip)
        return {new.id: path for path, (_, new) in changes.items()}

    def _describe_unmended(self) -> str:
        at_tip = self._files_at_tip()
        present = {
            f"{at_tip[b.id]} {fault}" for b, fault in self._unmended.items() if b.id in at_tip
        }
        if present:
            fix = "Take that out, or delete the file; the history is then cleaned for you."
            return f"Nothing was proposed, as {some_of(sorted(present))}. {fix}"
        earlier = {f"{blob.path} {fault}" for blob, fault in self._unmended.items()}
        fix = (
            "Its files are in order now, so a retry or a reply proposes them without that version."
        )
        return f"Nothing was proposed, as in one of its commits {some_of(sorted(earlier))}. {fix}"

    def _with_clean_history(self) -> Work:
        unwanted = {blob.id for blob in self._faults} | self._resolved_since()
        if not (unwanted or self._leaks.in_messages(self._tip)):
            return self._work
        git = git_as_user(self._plan.project)
        known = self._leaks.commits_of_others
        new = history.rewrite(git, self._tip, known, unwanted, Redactor(self._secrets))
        git("update-ref", self._ref, new[self._tip])
        handed_over = new.get(self._work.handed_over, self._work.handed_over)
        return replace(self._work, handed_over=handed_over, commit=new[self._tip])

    def _resolved_since(self) -> set[str]:
        """Return the blobs with markers that the agent committed, and has resolved since."""
        work = self._work
        if self._unresolved or not work.start.open_conflicts:
            return set()
        commits = self._git("rev-list", f"{work.handed_over}..{self._tip}").split()
        marked = (markers.marked_files(self._git, work.handed_over, commit) for commit in commits)
        return {blob for files in marked for blob in files.values()}

    def _unresolved_files(self) -> list[str]:
        """Return the files that git has in conflict, or that have gained a conflict's markers."""
        work = self._work
        if not work.commit:
            return list(work.unmerged)
        marker = "<" * _MARKER_SIZE
        suspects = history.changed_files_with(self._git, work.handed_over, work.commit, marker)
        marked = {
            path
            for path in suspects
            if self._conflicts(work.commit, path) > self._conflicts(work.handed_over, path)
        }
        return sorted(marked.union(work.unmerged, self._still_in_conflict()))

    def _still_in_conflict(self) -> Iterator[str]:
        """Yield the files that have any trace of a conflict which the run was to resolve."""
        start = self._work.start
        if not (start.open_conflicts and start.unfinished):
            return
        git = self._git
        yield from markers.marked_files(git, self._work.handed_over, self._tip)
        changed = git.changed_files(self._work.handed_over, self._tip)
        for path in (conflict.path for conflict in start.open_conflicts):
            is_put_aside = path in changed and path != markers.real_name(path)
            if is_put_aside or markers.has_a_stray_separator(
                git, start.unfinished, self._tip, path
            ):
                yield path

    def _conflicts(self, commit: str, path: str) -> int:
        """Count a file's conflicts. A file about git can be exempted by `conflict-marker-size`."""
        said = self._git("check-attr", "-z", "conflict-marker-size", "--", path).split("\0")[2]
        size = int(said) if said.isdecimal() else _MARKER_SIZE
        text = self._git.ask("cat-file", "blob", f"{commit}:{path}") or ""
        markers = re.findall(rf"^([<=>])\1{{{size - 1}}}(?: |\r?$)", text, re.MULTILINE)
        return len(re.findall("<=+>", "".join(markers)))

    def _outside_paths(self) -> list[str]:
        patterns = self._plan.routine.paths
        work = self._work
        if not (patterns and work.commit):
            return []
        changed = self._git.changed_files(work.handed_over, work.commit)
        # A person may have added such a file to the proposal, or moved one on the base.
        own = [path for path in changed if path not in work.start.owed_to_the_proposal]
        return globs.not_allowed(own, patterns, below=self._plan.project.prefix)
