"""A misspelt key is an error. Another tool's key is only a warning."""

import pytest

from routines_runner.definition.keys import KEYS, canonical_key
from tests.support.world import World


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("permisions", "permissions"),
        ("bugdet", "budget"),
        ("sandbx", "sandbox"),
        ("permission", "permissions"),
        ("premisions", "permissions"),
        ("PERMISIONS", "permissions"),
        ("permissi\N{CYRILLIC SMALL LETTER O}ns", "permissions"),
        ("daily-bugdet", "daily_budget"),
        ("disalowedTools", "disallowed_tools"),
        ("work tre", "worktree"),
        ("sandboxed", "sandbox"),
        ("shedule", "schedule"),
        ("evn", "env"),
        ("envs", "env"),
        ("path", "paths"),
        ("max_budget_usd", "budget"),
        ("useWorktree", "worktree"),
        ("require-approval", "approval"),
        ("read_only", "permissions"),
        ("denied_tools", "disallowed_tools"),
    ],
)
def test_a_near_miss_is_an_error_with_the_right_spelling(folder, written, meant):
    definition = folder.keys(f"{written}: x")
    [error] = definition.errors
    assert error.message == f"unknown key `{written}`; did you mean '{meant}'?"
    assert definition.routine is None


@pytest.mark.parametrize("key", [key for key in KEYS if len(key) > 3])
def test_no_dropped_doubled_or_swapped_letter_passes_as_a_warning(folder, key):
    dropped = key[:2] + key[3:]
    doubled = key[:3] + key[2:]
    swapped = key[0] + key[2] + key[1] + key[3:]
    typos = [typo for typo in (dropped, doubled, swapped) if not canonical_key(typo)]
    assert len(folder.keys("\n".join(f"{typo}: x" for typo in typos)).errors) == len(typos)


@pytest.mark.parametrize(
    "keys",
    [
        "enabled tools connectors",
        "argument-hint disable-model-invocation user-invocable when_to_use context hooks shell",
        "permissionMode mcpServers skills color background isolation initialPrompt",
        "license compatibility metadata version author tags",
        "safe-outputs safe-inputs mcp-servers imports steps post-steps jobs roles bots strict",
        "source cache runtimes run-name tracker-id secret-masking features labels models if",
        "mode agents temperature handoffs target globs",
        "title date data id owner notes comment category type status",
    ],
)
def test_other_tools_keys_are_only_warnings(folder, keys):
    definition = folder.keys("\n".join(f"{key}: x" for key in keys.split()))
    assert [problem.level for problem in definition.problems] == ["warning"] * len(keys.split())


def test_a_limit_in_another_tools_words_is_said_to_limit_nothing(folder):
    [warning] = folder.keys("permissionMode: plan").problems
    assert warning.message == "`permissionMode` limits nothing here; use `permissions`"


def test_a_near_miss_in_a_base_stops_the_routines_that_extend_it(folder):
    folder.write("_base.md", "---\npermisions: read-only\n---\n")
    [error] = folder.keys("extends: base").errors
    assert str(error).startswith(".claude/routines/_base.md:2: unknown key `permisions`")


@pytest.mark.parametrize(
    "keys", ["sandbox: {wirte: [/tmp]}", "on_commit: {branch: main, pahts: [src]}"]
)
def test_a_near_miss_inside_a_key_is_an_error(folder, keys):
    assert "did you mean" in folder.keys(keys).errors[0].message


@pytest.mark.parametrize(
    "text",
    [
        "permisions: read-only\n---\nGo.\n",
        "---\ndescription: Look around\n  permisions: read-only\n---\nGo.\n",
    ],
)
def test_a_near_miss_in_the_wrong_place_is_an_error(folder, text):
    assert "`permisions` is" in folder.load(text).errors[0].message


def test_a_routine_that_gains_a_near_miss_does_not_start(repo):
    world = World(repo)
    world.arm()
    world.write(permisions="read-only")
    world.advance(hours=1)
    assert (world.verdicts(), world.launched) == (["failed (invalid)"], [])
