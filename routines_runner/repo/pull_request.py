"""Read one pull request and its comments, and write to it, through `gh api`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import quote

from msgspec import Struct

from routines_runner.repo.checks import Checks
from routines_runner.repo.forge import Address, Forge, body_of
from routines_runner.repo.gh_errors import AccessError, NotFoundError
from routines_runner.repo.rest import Cache, Rest

# `gh` posts under the owner's name, so only this tells a routine's comment from theirs.
_SIGNATURE = re.compile(r"^<!-- Routine-Run: \w+ -->\s*\Z", re.MULTILINE)
_MERGE_METHODS = {"merge": "merge_commit", "squash": "squash_merge", "rebase": "rebase_merge"}
_AUTO_MERGE = """mutation($id: ID!, $method: PullRequestMergeMethod!) {
  enablePullRequestAutoMerge(input: {pullRequestId: $id, mergeMethod: $method}) { clientMutationId }
}"""
_NO_AUTO_MERGE = """mutation($id: ID!) {
  disablePullRequestAutoMerge(input: {pullRequestId: $id}) { clientMutationId }
}"""
_PROTECTION = """query($id: ID!) {
  node(id: $id) { ... on PullRequest { baseRef { refUpdateRule { requiresLinearHistory } } } }
}"""


class User(Struct, frozen=True):
    login: str
    type: str = "User"


class Branch(Struct, frozen=True):
    ref: str
    sha: str


class Details(Struct, frozen=True):
    node_id: str
    state: str
    head: Branch
    base: Branch
    user: User | None = None
    draft: bool = False
    auto_merge: dict[str, object] | None = None  # None while it is off


class Comment(Struct, frozen=True):
    """A comment on a line, one on the conversation, or the text of a review."""

    id: int
    node_id: str  # which no comment of another sort has
    user: User | None = None  # None once the account is deleted
    body: str | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None
    submitted_at: datetime | None = None  # of a review
    state: str | None = None  # of a review
    pull_request_review_id: int | None = None
    in_reply_to_id: int | None = None  # the first comment of its thread
    path: str | None = None
    subject_type: str | None = None  # "line", or "file"
    side: str | None = None  # "LEFT" for lines that the change removes
    diff_hunk: str | None = None  # which ends at its line
    start_line: int | None = None
    line: int | None = None  # None once those lines have changed
    original_start_line: int | None = None
    original_line: int | None = None

    @property
    def at(self) -> datetime:
        return self.submitted_at or self.created_at or datetime.fromtimestamp(0, UTC)

    @property
    def thread(self) -> int | None:
        """The id of its thread's first comment. None at the foot, where there are no threads."""
        if self.path is None:
            return None
        return self.in_reply_to_id or self.id

    @property
    def is_by_a_routine(self) -> bool:
        return bool(_SIGNATURE.search(self.body or ""))


class _Permission(Struct):
    permission: str


class _Limit(Struct):
    remaining: int
    reset: int


class _Limits(Struct):
    rate: _Limit


class _Parameters(Struct):
    allowed_merge_methods: list[str] | None = None


class _Rule(Struct):
    type: str
    parameters: _Parameters | None = None


class PullRequest:
    def __init__(self, forge: Forge, url: str, cache: Cache | None = None) -> None:
        """`url` may be that of one of its threads, which is then where `comment` writes."""
        at = Address.of(url)
        self._forge = forge
        self._rest = Rest(forge, at.host, {} if cache is None else cache)
        self._host = at.host
        self._repository = at.repository
        self._pull = f"{at.repository}/pulls/{at.number}"
        self._issue = f"{at.repository}/issues/{at.number}"
        self._thread = at.thread
        self.checks = Checks(self._rest, at.repository)

    def details(self) -> Details:
        return self._rest.get(Details, self._pull)

    def comments(self) -> list[Comment]:
        """Return them oldest first, without an approval's text or an unsubmitted review."""
        # Before the reviews, so that none is begun in between.
        on_lines = self._rest.every(Comment, f"{self._pull}/comments")
        reviews = self._rest.every(Comment, f"{self._pull}/reviews")
        unsent = {review.id for review in reviews if review.state == "PENDING"}
        found = [
            *(review for review in reviews if review.state in ("COMMENTED", "CHANGES_REQUESTED")),
            *(comment for comment in on_lines if comment.pull_request_review_id not in unsent),
            *self._rest.every(Comment, f"{self._issue}/comments"),
        ]
        return sorted((c for c in found if (c.body or "").strip()), key=lambda c: c.at)

    def may_write(self, login: str) -> bool:
        path = f"{self._repository}/collaborators/{quote(login, safe='')}/permission"
        try:
            return self._rest.get(_Permission, path).permission in ("admin", "write")
        except NotFoundError:
            return False

    def limit_resets_at(self) -> datetime | None:
        """Return when the rate limit ends. None if requests are left, as under a secondary one."""
        limit = self._rest.get(_Limits, "rate_limit").rate
        return None if limit.remaining else datetime.fromtimestamp(limit.reset, UTC)

    def comment(self, text: str, routine: str, run_id: str) -> None:
        """Post a comment, unless it is there already. So this is safe to repeat."""
        body = body_of(text, f"Routine: {routine}\n<!-- Routine-Run: {run_id} -->")
        if self._thread:
            with suppress(NotFoundError):  # it was deleted, so the answer goes to the foot
                self._answer_in_thread(body)
                return
        if not _holds(self._rest.every(Comment, f"{self._issue}/comments"), body):
            self._forge.api(self._host, f"{self._issue}/comments", send={"body": body})

    def _answer_in_thread(self, body: str) -> None:
        on_lines = self._rest.every(Comment, f"{self._pull}/comments")
        if not _holds([each for each in on_lines if each.thread == self._thread], body):
            path = f"{self._pull}/comments/{self._thread}/replies"
            self._forge.api(self._host, path, send={"body": body})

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
        details = self.details()
        variables = {"id": details.node_id, "method": self._merge_method(details).upper()}
        self._forge.api(self._host, "graphql", send={"query": _AUTO_MERGE, "variables": variables})

    def disable_auto_merge(self) -> bool:
        """Turn it off, and return whether it was on."""
        details = self.details()
        if details.auto_merge is None:
            return False
        query = {"query": _NO_AUTO_MERGE, "variables": {"id": details.node_id}}
        self._forge.api(self._host, "graphql", send=query)
        return True

    def _merge_method(self, details: Details) -> str:
        """Return the first method that the repository and all of the base's rules allow."""
        settings = self._rest.get(dict[str, object], self._repository)
        allowed = [name for name, key in _MERGE_METHODS.items() if settings.get(f"allow_{key}")]
        rules = self._rules(details.base.ref)
        for rule in rules:
            if rule.parameters and (listed := rule.parameters.allowed_merge_methods):
                allowed = [name for name in allowed if name in listed]
        has_a_linear_rule = any(rule.type == "required_linear_history" for rule in rules)
        if "merge" in allowed and (has_a_linear_rule or self._is_protected_as_linear(details)):
            allowed.remove("merge")
        return allowed[0] if allowed else "merge"  # which GitHub refuses, saying why

    def _rules(self, branch: str) -> list[_Rule]:
        path = f"{self._repository}/rules/branches/{quote(branch, safe='')}"
        try:
            return self._rest.every(_Rule, path)
        except AccessError:  # a private repository on the free plan has none
            return []

    def _is_protected_as_linear(self, details: Details) -> bool:
        query = {"query": _PROTECTION, "variables": {"id": details.node_id}}
        only = "--jq=.data.node.baseRef.refUpdateRule.requiresLinearHistory"
        try:
            return self._forge.api(self._host, "graphql", only, send=query) == "true"
        except AccessError:
            return False


def _holds(comments: Sequence[Comment], body: str) -> bool:
    """Whether one of them has that body, apart from the spaces that GitHub may trim."""
    return any((comment.body or "").split() == body.split() for comment in comments)
