"""What a routine was allowed to do when a person enabled it."""

from collections.abc import Iterator

from msgspec import Struct, convert
from msgspec.structs import asdict

from routines_runner.models.routine import Approval, Deliver, Permissions, Routine, Send

_SHELL_KEYS = ("command", "gate", "for_each", "setup", "verify")


class Grant(Struct, frozen=True):
    engine: str
    permissions: Permissions
    worktree: bool
    allowed_tools: frozenset[str]
    disallowed_tools: frozenset[str]
    mcp_config: frozenset[str]
    secrets: frozenset[str]
    shell_keys: frozenset[str]
    deliver: Deliver
    approval: Approval
    send: Send
    runs_on: str | None = None
    pin: str | None = None

    @classmethod
    def of(cls, routine: Routine, *, pin: bool = False) -> "Grant":
        shell_keys = [key for key in _SHELL_KEYS if getattr(routine, key)]
        more = {"shell_keys": shell_keys, "pin": routine.digest if pin else None}
        return convert(asdict(routine) | more, cls)

    @property
    def edits_checkout(self) -> bool:
        return not self.worktree and self.permissions is not Permissions.READ_ONLY

    def exceeded_by(self, routine: Routine) -> list[str]:
        """Each way in which the routine now asks for more than this."""
        asked = Grant.of(routine)
        more = [] if asked == self else list(self._differences(asked))
        if not more and self.pin not in (None, routine.digest):
            return ["the file was edited, and it is pinned"]
        return more

    def _differences(self, asked: "Grant") -> Iterator[str]:
        if asked.engine != self.engine:
            yield f"engine: {self.engine} → {asked.engine}"
        if asked.runs_on != self.runs_on:
            yield f"runs_on: {self.runs_on or 'this machine'} → {asked.runs_on or 'this machine'}"
        for key, order in (("permissions", [*Permissions]), ("deliver", [*Deliver])):
            old, new = getattr(self, key), getattr(asked, key)
            if order.index(new) > order.index(old):
                yield f"{key}: {old} → {new}"
        for key, guard in (("worktree", True), ("approval", "required"), ("send", "review")):
            if getattr(self, key) == guard != getattr(asked, key):
                yield f"{key}: {guard} → {getattr(asked, key)}".lower()
        for label, names in (
            ("allowed_tools adds", asked.allowed_tools - self.allowed_tools),
            ("disallowed_tools drops", self.disallowed_tools - asked.disallowed_tools),
            ("mcp_config adds", asked.mcp_config - self.mcp_config),
            ("secrets adds", asked.secrets - self.secrets),
            ("a new shell command in", asked.shell_keys - self.shell_keys),
        ):
            if names:
                yield f"{label} {', '.join(sorted(names))}"
