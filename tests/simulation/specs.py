"""The routines that the simulation generates, and their files."""

import json
from dataclasses import dataclass

from hypothesis import strategies as st

GATE_LINES = 400  # more than a run is given
_GATES = {
    "switch": 'test ! -e "$SIM_WORLD/no-work"',
    "long": f"seq -f src/package/some_module_%g.py {GATE_LINES}",
}


@dataclass(frozen=True)
class Spec:
    letter: str  # its name begins with this, whatever it is renamed to
    after: str | None = None  # the letter that it follows; without one it is due every hour
    on: str = "succeeded"
    for_each: str | None = None  # "tickets" or "commits"
    gate: str | None = None
    approval: bool = False
    deliver: str | None = None  # None works in the checkout
    when_pending: str = "continue"
    max_pending: int | None = None
    verify: bool = False
    retries: int = 0
    daily_budget: float | None = None  # only an agent has one
    shared: bool = False
    notify: bool = False
    send: str | None = None  # "review" or "auto" gives it actions, and needs `deliver`
    starts: str | None = None  # the letter that its action `fix` starts
    shares_answers: bool = False
    renames: int = 0
    edits: int = 0
    is_broken: bool = False

    @property
    def name(self):
        return f"{self.letter}{self.renames or ''}"

    @property
    def is_pushed(self):
        return self.deliver in ("push", "pr")

    def text(self, specs):
        keys = {"retries": "many" if self.is_broken else self.retries, "gate_timeout": "2m"}
        if self.after:
            keys["after"] = [{"routine": specs[self.after].name, "on": self.on}]
        else:
            keys |= {"frequency": "0 * * * *", "timezone": "UTC", "jitter": "0s"}
        if self.daily_budget:
            keys["daily_budget"] = self.daily_budget
        else:
            keys["command"] = "job.sh"
        if self.for_each:
            keys["for_each"] = f"list.sh {self.for_each}"
        if self.gate:
            keys["gate"] = _GATES[self.gate]
        if self.approval:
            keys["approval"] = "required"
        if self.deliver:
            keys |= {"worktree": True, "deliver": self.deliver, "when_pending": self.when_pending}
            keys["setup"] = 'test ! -e "$SIM_WORLD/$SIM_CLONE/broken"'
        if self.deliver and self.max_pending:
            keys["max_pending"] = self.max_pending
        if self.deliver and self.verify:
            keys["verify"] = "verify.sh"
        if self.send:
            keys["actions"] = self._actions(specs)
        if self.shared:
            keys["shared"] = {"answers": True} if self.shares_answers else True
        if self.notify:
            keys["notify"] = ["team"]
        keys["env"] = {
            "IS_VERIFIED": "yes" if "verify" in keys else "",
            "HAS_ACTIONS": " ".join(keys.get("actions", ())),
            "KEYS_ARE": "shared" if self.shared else "own",
        }
        lines = [f"{key}: {json.dumps(value)}" for key, value in keys.items()]
        return "\n".join(["---", *lines, "---", f"Do the job, version {self.edits}.", ""])

    def _actions(self, specs):
        actions = {"mail": {"run": "send.sh", "send": self.send}}
        if self.starts:
            actions["fix"] = {"trigger": specs[self.starts].name, "send": self.send}
        return actions


def _one_in(count):
    return st.sampled_from([False] * (count - 1) + [True])


@st.composite
def _spec(draw, letter, letters, has_team):
    earlier, _, later = letters.partition(letter)
    shared = has_team and draw(st.booleans())
    send = draw(st.sampled_from([None, None, "review", "auto"]))
    ways = ["push", "push", "push", "pr"]
    if not send:  # actions imply a worktree
        ways = [None, None, *ways]
    if not shared:
        ways += ["branch"] * 3
    return Spec(
        letter,
        after=draw(st.sampled_from([None, *earlier, *earlier])),
        on=draw(st.sampled_from(["succeeded", "succeeded", "finished", "failed"])),
        for_each=draw(st.sampled_from([None, None, "tickets", "commits"])),
        gate=draw(st.sampled_from([None, None, None, *_GATES])),
        approval=draw(_one_in(4)),
        deliver=draw(st.sampled_from(ways)),
        when_pending=draw(st.sampled_from(["continue", "continue", "skip"])),
        retries=draw(st.sampled_from([0, 1])),
        daily_budget=draw(st.sampled_from([None, None, None, 0.5])),
        shared=shared,
        notify=draw(_one_in(3)),
        max_pending=draw(st.sampled_from([None, None, 2])),
        verify=draw(st.booleans()),
        send=send,
        starts=draw(st.sampled_from([*later] or [None])) if send else None,
        shares_answers=shared and draw(st.booleans()),
    )


@st.composite
def projects(draw):
    """Draw the routines, and for each clone the letters of those that it has enabled."""
    names = ["ann", "bob", "cat"][: draw(st.sampled_from([1, 1, 2, 2, 3]))]
    letters = "abc"[: draw(st.sampled_from([1, 2, 2, 3]))]
    has_team = len(names) > 1
    specs = [draw(_spec(letter, letters, has_team)) for letter in letters]
    enabled = {"ann": letters}
    for name in names[1:]:
        enabled[name] = "".join(letter for letter in letters if not draw(_one_in(3)))
    return specs, enabled
