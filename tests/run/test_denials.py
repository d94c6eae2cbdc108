import pytest

from routines_runner.run.denials import describe_denials


def test_the_fix_for_denied_tools_is_the_whole_line_to_write(folder):
    fix = describe_denials(folder.routine("allowed_tools: Read"), ["Bash(make *)"] * 2, [])
    assert fix.endswith("write `allowed_tools: Read, Bash(make *)`")


@pytest.mark.parametrize("rules", ['["Bash(echo a: b)"]', ", ".join(f"T{n}" for n in range(200))])
def test_a_line_that_would_not_survive_pasting_is_not_offered(folder, rules):
    fix = describe_denials(folder.routine(f"allowed_tools: {rules}"), ["Bash(make)"], [])
    assert "add `Bash(make)` to `allowed_tools`" in fix


def test_rules_are_not_offered_for_a_call_that_no_rule_allows(folder):
    fix = describe_denials(folder.routine(""), ["Bash(make *)"], ["a loop needs the sandbox"])
    assert fix.startswith("a loop needs the sandbox; to allow the others, write")
