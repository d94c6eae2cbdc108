import pytest

from routines_runner.models.grant import Grant


@pytest.mark.parametrize(
    ("less", "more", "difference"),
    [
        ("permissions: read-only", "", "permissions: read-only → edit"),
        ("worktree: true", "", "worktree: true → false"),
        ("allowed_tools: Read", "allowed_tools: Read, Bash", "allowed_tools adds Bash"),
        ("disallowed_tools: Bash", "", "disallowed_tools drops Bash"),
        ("", "mcp_config: a.json", "mcp_config adds a.json"),
        ("", "secrets: KEY", "secrets adds KEY"),
        ("", "gate: x\nverify: y", "a new shell command in gate, verify"),
        ("worktree: true", "worktree: true\ndeliver: pr", "deliver: branch → pr"),
        ("approval: required", "", "approval: required → none"),
        ("notify: desktop\nsend: review", "notify: desktop", "send: review → auto"),
    ],
)
def test_asking_for_more_exceeds_a_grant_and_asking_for_less_does_not(
    folder, less, more, difference
):
    less, more = folder.routine(less), folder.routine(more)
    assert Grant.of(less).exceeded_by(more) == [difference]
    assert Grant.of(more).exceeded_by(less) == []


def test_another_engine_exceeds_a_grant(folder):
    more = Grant.of(folder.routine("")).exceeded_by(folder.routine("command: x"))
    assert more[0] == "engine: claude → command"


def test_other_edits_exceed_only_a_pinned_grant(folder):
    old, new = folder.routine("model: a"), folder.routine("model: b")
    assert Grant.of(old).exceeded_by(new) == []
    assert Grant.of(old, pin=True).exceeded_by(new) == ["the file was edited, and it is pinned"]
    assert Grant.of(old, pin=True).exceeded_by(folder.routine("Model: 'a'  # same")) == []
