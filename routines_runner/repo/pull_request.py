"""Read one pull request's comments and checks, and write to it, through `gh api`."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from routines_runner.errors import RoutinesError
from routines_runner.repo.forge import Address, Forge, body_of

Answer = TypeVar("Answer")

# `gh` posts under the owner's name, so only this tells a routine's comment from theirs.
_SIGNATURE = re.compile(r"^<!-- Routine-Run: \w+ -->\s*\Z", re.MULTILINE)
_MERGE_METHODS = {"MERGE": "merge_commit", "SQUASH": "squash_merge", "REBASE": "rebase_merge"}
_AUTO_MERGE = """mutation($id: ID!, $method: PullRequestMergeMethod!) {
  enablePullRequestAutoMerge(input: {pullRequestId: $id, mergeMethod: $method}) { clientMutationId }
}"""


class User(Struct, frozen=True):
    login: str
    type: str = "User"


class Head(Struct, frozen=True):
    sha: str


class Details(Struct, frozen=True):
    node_id: str
    state: str
    head: Head
    user: User | None = None
    draft: bool = False


class Comment(Struct, frozen=True):
    """A comment on a line, one on the conversation, or the text of a review."""

    id: int
    node_id: str  # which no comment of another sort has
    user: User | None = None  # None once the account is deleted
    body: str | None = None
    created_at: datetime | None = None
    submitted_at: datetime | None = None  # of a review
    state: str | None = None  # of a review
    pull_request_review_id: int | None = None
    path: str | None = None
    line: int | None = None
    original_line: int | None = None  # where it was, before the code changed

    @property
    def at(self) -> datetime:
        return self.submitted_at or self.created_at or datetime.fromtimestamp(0, UTC)

    @property
    def is_by_a_routine(self) -> bool:
        return bool(_SIGNATURE.search(self.body or ""))


class _App(Struct, frozen=True):
    slug: str = ""


class _Output(Struct, frozen=True):
    summary: str | None = None
    text: str | None = None


class _CheckRun(Struct, frozen=True):
    id: int
    name: str
    conclusion: str | None = None
    completed_at: datetime | None = None
    app: _App | None = None
    output: _Output = _Output()


class _CommitStatus(Struct, frozen=True):
    context: str
    state: str
    updated_at: datetime
    description: str | None = None


class Check(Struct, frozen=True):
    name: str
    failed: bool
    ended_at: datetime | None
    report: str
    job: int | None = None  # on GitHub Actions, which has its log


class _Permission(Struct):
    permission: str


class _Limit(Struct):
    remaining: int
    reset: int


class _Limits(Struct):
    rate: _Limit


class PullRequest:
    def __init__(self, forge: Forge, url: str) -> None:
        at = Address.of(url)
        self._forge = forge
        self._host = at.host
        self._repository = at.repository
        self._pull = f"{at.repository}/pulls/{at.number}"
        self._issue = f"{at.repository}/issues/{at.number}"

    def details(self) -> Details:
        return self._get(Details, self._pull)

    def comments(self) -> list[Comment]:
        """Return them oldest first, without an approval's text or an unsubmitted review."""
        # Before the reviews, so that none is begun in between.
        on_lines = self._list(Comment, f"{self._pull}/comments")
        reviews = self._list(Comment, f"{self._pull}/reviews")
        unsent = {review.id for review in reviews if review.state == "PENDING"}
        found = [
            *(review for review in reviews if review.state in ("COMMENTED", "CHANGES_REQUESTED")),
            *(comment for comment in on_lines if comment.pull_request_review_id not in unsent),
            *self._list(Comment, f"{self._issue}/comments"),
        ]
        return sorted((c for c in found if (c.body or "").strip()), key=lambda c: c.at)

    def may_write(self, login: str) -> bool:
        path = f"{self._repository}/collaborators/{quote(login, safe='')}/permission"
        try:
            return self._get(_Permission, path).permission in ("admin", "write")
        except RoutinesError as error:
            if "HTTP 404" in str(error):
                return False
            raise

    def checks(self, commit: str) -> list[Check]:
        """Return the commit's check runs, and the statuses that older services report."""
        path = f"{self._repository}/commits/{commit}"
        runs = [
            Check(
                run.name,
                failed=run.conclusion in ("failure", "timed_out"),
                ended_at=run.completed_at,
                report="\n".join(filter(None, [run.output.summary, run.output.text])),
                job=run.id if run.app == _App("github-actions") else None,
            )
            for run in self._list(_CheckRun, f"{path}/check-runs", ".check_runs[]")
        ]
        return runs + [
            Check(
                status.context,
                failed=status.state in ("failure", "error"),
                ended_at=None if status.state == "pending" else status.updated_at,
                report=status.description or "",
            )
            for status in self._list(_CommitStatus, f"{path}/status", ".statuses[]")
        ]

    def job_log(self, job: int) -> str:
        """Return a job's log. A new `gh` prints its colours only with a flag that old ones lack."""
        path = f"{self._repository}/actions/jobs/{job}/logs"
        flag = "--allow-escape-sequences"
        try:
            return self._forge.api(self._host, path)
        except RoutinesError as error:
            if flag not in str(error):
                raise
            return self._forge.api(self._host, path, flag)

    def limit_resets_at(self) -> datetime | None:
        """Return when the rate limit ends. None if requests are left, as under a secondary one."""
        limit = self._get(_Limits, "rate_limit").rate
        return None if limit.remaining else datetime.fromtimestamp(limit.reset, UTC)

    def comment(self, text: str, routine: str, run_id: str) -> None:
        signature = f"Routine: {routine}\n<!-- Routine-Run: {run_id} -->"
        body = body_of(text, signature)
        self._forge.api(self._host, f"{self._issue}/comments", send={"body": body})

    def label(self, labels: Sequence[str]) -> None:
        self._forge.api(self._host, f"{self._issue}/labels", send={"labels": labels})

    def ask_for(self, reviewers: Sequence[str]) -> None:
        asked = {
            "reviewers": [name for name in reviewers if "/" not in name],
            "team_reviewers": [name.partition("/")[2] for name in reviewers if "/" in name],
        }
        self._forge.api(self._host, f"{self._pull}/requested_reviewers", send=asked)

    def enable_auto_merge(self) -> None:
        """Turn it on. `gh pr merge --auto` would merge at once where nothing is required."""
        settings = self._get(dict[str, object], self._repository)
        allowed = (method for method, key in _MERGE_METHODS.items() if settings.get(f"allow_{key}"))
        variables = {"id": self.details().node_id, "method": next(allowed, "MERGE")}
        self._forge.api(self._host, "graphql", send={"query": _AUTO_MERGE, "variables": variables})

    def _get(self, kind: type[Answer], path: str) -> Answer:
        return _decoded(kind, self._forge.api(self._host, path))

    def _list(self, kind: type[Answer], path: str, each: str = ".[]") -> list[Answer]:
        """Return every page of it. `--jq` prints one element a line."""
        lines = self._forge.api(self._host, f"{path}?per_page=100", "--paginate", f"--jq={each}")
        return [_decoded(kind, line) for line in lines.split("\n") if line]


def _decoded(kind: type[Answer], text: str) -> Answer:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise RoutinesError(f"gh api gave an unexpected reply: {error}") from None
