"""Find what must not leave this repository in commits that its base lacks: secrets, huge files."""

from collections.abc import Iterator, Mapping

from routines_runner.models.plan import RunPlan
from routines_runner.models.work import Start
from routines_runner.repo import branches, history
from routines_runner.repo.git import git_of
from routines_runner.repo.history import Blob

LARGEST_FILE = 100_000_000  # a little under what GitHub takes


class Leaks:
    """A search of one run's commits. `secrets` are the values to find, each with its name."""

    def __init__(self, plan: RunPlan, start: Start, secrets: Mapping[str, str]) -> None:
        self._project = plan.project
        self._git = git_of(plan.project)
        self._base = start.on_base
        self._secrets = secrets
        # The base as it was and as it is, and a pull request that fired the run.
        others = [start.on_base, branches.resolve_base(plan.project, start.base)]
        if plan.run.request.start_ref:
            others.append(start.base_commit)
        self.commits_of_others = list(filter(None, others))

    def any_in(self, tip: str) -> bool:
        return bool(self.in_files(tip)) or self.in_messages(tip)

    def in_files(self, tip: str) -> dict[Blob, str]:
        """Return each version of a file that must not leave, with the reason."""
        if tip in self.commits_of_others:
            return {}
        blobs = history.added_blobs(self._git, tip, self.commits_of_others)
        found = {blob: "is over 100 MB" for blob in blobs if blob.size > LARGEST_FILE}
        if not self._secrets:
            return found
        readable = [blob for blob in blobs if blob not in found]
        for blob, content in history.contents(self._project, readable):
            for secret in self._secrets_in(content + blob.path.encode(errors="replace")):
                found[blob] = f"holds {self._secrets[secret]}"
        return found

    def in_messages(self, tip: str) -> bool:
        if not self._secrets or tip in self.commits_of_others:
            return False
        messages = "".join(self._git.commits("%B", tip, "--not", *self.commits_of_others))
        return any(self._secrets_in(messages.encode(errors="replace")))

    def _secrets_in(self, content: bytes) -> Iterator[str]:
        for secret in self._secrets:
            is_there = secret.encode(errors="replace") in content
            if is_there and not history.has_text(self._git, self._base, secret):
                yield secret
