"""Which of a person's Claude Code settings reach a run."""

import json

import pytest

from tests.engines.helpers import run_with, shown, verdict
from tests.support.repo import warnings_of

pytestmark = pytest.mark.usefixtures("claude")

SUBAGENT = "---\nname: x\ndescription: x\npermissionMode: acceptEdits\n---\nHelp."
# Its `@` is escaped, or the stub would take the inner script for a turn of the outer.
DELEGATE = (
    r'tool Agent {"description":"x","subagent_type":"x","prompt":"\u0040stub bash touch made"}'
)


def settings(hook=None, **permissions):
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": hook}]}]} if hook else {}
    return json.dumps({"permissions": permissions, "hooks": hooks})


def trust(repo, home):
    projects = {str(repo.root): {"hasTrustDialogAccepted": True}}
    (home / ".claude.json").write_text(json.dumps({"projects": projects}))


def test_no_allow_rule_widens_read_only_but_deny_rules_and_hooks_apply(repo, home):
    trust(repo, home)
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(settings(allow=["Bash"], deny=["Bash(git log *)"]))
    project = settings("touch hooked", allow=["Bash(touch *)"], deny=["Read(/docs/**)"])
    repo.commit({".claude/settings.json": project, "docs/a.txt": "marmot"})
    repo.write(".claude/settings.local.json", settings(allow=["Bash(touch made)"]))
    commands = [
        "touch made",
        "git log -1",
        "cat docs/a.txt",
        "git show -s --format=%an",
        "mkdir ok",
    ]
    turns = [f"bash {command}" for command in commands]
    run = run_with(repo, *turns, permissions="read-only", allowed_tools="Bash(mkdir *)")

    denied = [line.startswith("error") for line in shown(run, "result")]
    assert denied == [True, True, True, False, False]
    made = [(repo.root / name).exists() for name in ("made", "hooked", "ok")]
    assert made == [False, True, True]


@pytest.mark.parametrize("own_settings", [{}, {"disableAllHooks": True}])
def test_a_subagents_mode_does_not_widen_read_only(repo, own_settings):
    repo.commit(
        {".claude/agents/x.md": SUBAGENT, ".claude/settings.json": json.dumps(own_settings)}
    )
    run = run_with(repo, DELEGATE, permissions="read-only")
    assert not (repo.root / "made").exists()
    assert shown(run, "result")[0].startswith("error")
    assert own_settings or "a permissionMode of its own" in warnings_of(run)


@pytest.mark.parametrize(
    "keys", [{}, {"permissions": "read-only", "allowed_tools": "Bash(touch *)"}]
)
def test_with_cwd_the_roots_deny_rules_and_hooks_apply(repo, keys):
    denied = ["Bash(touch *)", "Read(./sub/a.txt)"]
    shared = settings('echo shared >> "$CLAUDE_PROJECT_DIR/hooked"', deny=denied)
    repo.commit({".claude/settings.json": shared, "sub/a.txt": "marmot"})
    repo.write(".claude/settings.local.json", settings(f"echo local >> {repo.root}/hooked"))
    run = run_with(repo, "bash touch made", "bash cat a.txt", cwd="sub", **keys)

    assert verdict(run) == ("failed", "blocked")
    assert not (repo.root / "sub/made").exists() and "marmot" not in shown(run, "result")
    assert sorted((repo.root / "hooked").read_text().split()) == ["local", "shared"]
