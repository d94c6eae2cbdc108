"""A changed value is all that differs in the file."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from routines_runner.definition.line_ends import encoded_like, plain_text
from routines_runner.definition.rewriting import (
    obstacle,
    with_name_changed,
    with_prompt,
    with_value,
    written_prompt,
    written_values,
)

TOOLS = "allowed_tools:  # few\n  - Read  # first\n  # for the suite\n  - 'Bash(pytest *)'"
FLOW = "allowedTools: [\n  Read,  # first\n  Grep\n]"
FOLDED = "description: >-  # long\n  Review  the day's\n  # commits, with care."
# As written, its key, what is typed in its row, and the one piece of text that is replaced.
EDITS = [
    ("Schedule :   daily:02:00  # early", "frequency", "hourly", "daily:02:00", "hourly"),
    ("cron: */15 * * * * # often", "frequency", "*/10 * * * *", "15", "10"),
    ("cron: '0 2 * * *'", "frequency", "@daily", "0 2 * * *", "@daily"),
    ("cron: daily  # early", "frequency", "*/5 * * * *", "daily", '"*/5 * * * *"'),
    ("cron: [0 9,17 * * *, daily]", "frequency", "0 9,17 * * *, weekly", "daily", "weekly"),
    ("cron:\n- 0 9,17 * * *\n- @daily", "frequency", "0 9,17 * * *, @weekly", "daily", "weekly"),
    ("cron:\n  - daily", "frequency", "daily, @weekly", "daily", 'daily\n  - "@weekly"'),
    ("max_turns: 5 #3 was too few", "max_turns", "8", "5", "8"),
    ("max_turns: 5 #3 was too few", "max_turns", "", "max_turns: 5 ", ""),
    ('"model": "a # b"\t# c', "model", "a # d", "# b", "# d"),
    ("model:  # pick one", "model", "opus", ":", ": opus"),
    ("model:\xa0opus", "model", "haiku", "opus", "haiku"),
    ("model: null", "model", "opus", "null", "opus"),
    ("model:\n    opus  # dear", "model", "haiku", "opus", "haiku"),
    ("timeout_minutes: 30", "timeout", "45m", "30", "45"),
    ("timeout_minutes: 30  # slow", "timeout", "2h", "_minutes: 30", ": 2h"),
    ("description: Close #12: soon # why", "description", "Close #13: soon", "12", "13"),
    ("description: 'Bob''s job' #1", "description", "Ann's job", "Bob", "Ann"),
    ('description: "A \\"b\\" c"', "description", 'A "b" d', " c", " d"),
    ("description: One.  Two\n  lines", "description", "One. Two long lines", "Two", "Two long"),
    ("description: Tidy", "description", "Fix: this # too", "Tidy", '"Fix: this # too"'),
    (f"description: {'word ' * 200}end", "description", f"{'word ' * 200}fin", "end", "fin"),
    (FOLDED, "description", "Review the week's # commits, with care.", "day", "week"),
    (FOLDED, "description", "Review the day's # commits,", " with care.", ""),
    (FOLDED, "description", "", FOLDED, "# long"),
    (TOOLS, "allowed_tools", "Read, Bash(pytest -q *)", "pytest", "pytest -q"),
    (TOOLS, "allowed_tools", "Read, Grep, Bash(pytest *)", "first", "first\n  - Grep"),
    (TOOLS, "allowed_tools", "A, B, Read, Bash(pytest *)", "few", "few\n  - A\n  - B"),
    (TOOLS, "allowed_tools", "Bash(pytest *)", "- Read  ", ""),
    (TOOLS, "allowed_tools", "Read", "\n  - 'Bash(pytest *)'", ""),
    (TOOLS, "allowed_tools", "", TOOLS, "# few\n# first\n# for the suite"),
    ("allowed_tools:\n\t- A\n\t- B", "allowed_tools", "A, B, C", "B", "B\n\t- C"),
    ("allowed_tools: [A, f(a,b),C]  # 3", "allowed_tools", "A, C", "f(a,b),", ""),
    ('allowed_tools: ["a, b", "C"]', "allowed_tools", '"a, b", C, D', '"C"', '"C", "D"'),
    ("allowed_tools: [A, B]", "allowed_tools", "A", ", B", ""),
    ("allowed_tools: [A]", "allowed_tools", "A, f(a, b)", "A]", 'A, "f(a, b)"]'),
    ("allowed_tools: A,  B # two", "allowed_tools", "A, C", "B", "C"),
    (FLOW, "allowed_tools", "Read, Glob, Grep", "first", "first\n  Glob,"),
    (FLOW, "allowed_tools", "Read, Grep, Glob", "Grep", "Grep,\n  Glob"),
]


def file_with(keys, indent=""):
    lines = ["# Why.", "env:", "  A: 1 # one", "", *keys.split("\n"), "# Low.", "budget:  2", ""]
    return "\n".join(["---", *(line and indent + line for line in lines), "--- ", "", "Go.", ""])


@pytest.mark.parametrize("indent", ["", "   "])
def test_only_the_value_differs(indent):
    for written, key, typed, old, new in EDITS:
        text = file_with(written, indent)
        assert with_value(text, key, written_values(text)[key]) == text
        changed = with_value(text, key, typed)
        assert changed == file_with(written.replace(old, new), indent)
        assert written_values(changed).get(key, "") == typed


_WORDS = st.text("ab1#:'\"\\,[]{}*&!|>-@~%日 \n", max_size=12) | st.sampled_from(["null", "---"])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(EDITS), _WORDS, st.booleans())
def test_whatever_is_typed_reads_back_and_costs_no_other_key_or_comment(edit, words, is_added):
    written, key = edit[:2]
    text = file_with(written)
    before = written_values(text)
    typed = " ".join((before[key] * is_added + words).split())
    changed = with_value(text, key, typed)
    after = written_values(changed)
    assert obstacle(changed) is None
    is_list = "[" in written or "- " in written  # shown without commas and quotes that mean nothing
    assert after.get(key, "") == typed or is_list
    assert after | {key: ""} == before | {key: ""}
    assert changed.startswith("---\n# Why.\nenv:\n  A: 1 # one\n\n")
    assert changed.endswith("\n# Low.\nbudget:  2\n\n--- \n\nGo.\n")
    for comment in ("# few", "# first", "# for the suite", "#3 was", "# long", "# why", "# often"):
        assert (comment in changed) == (comment in text)


@pytest.mark.parametrize(
    ("keys", "changed"),
    [
        ("after: [team-a, team-ab]  # team-a", "after: [new, team-ab]  # team-a"),
        ("after:\n  - routine: Team-A\n    on: failed", "after:\n  - routine: new\n    on: failed"),
        ("after: {on: failed,routine: team-a}", "after: {on: failed,routine: new}"),
        ("extends: ./team/a.md\nmodel: team-a", "extends: new\nmodel: team-a"),
    ],
)
def test_a_new_name_replaces_only_whole_mentions_in_the_given_keys(keys, changed):
    text = with_name_changed(file_with(keys), ("after", "extends"), "team-a", "new")
    assert text == file_with(changed)


def test_a_new_key_goes_last():
    text = with_value("\n---\n  a: b\n---\nGo.", "model", "c")
    assert text == "\n---\n  a: b\n  model: c\n---\nGo."


def test_a_value_cannot_bring_another_key():
    assert with_value("Go.", "model", "a\nagent: b") == '---\nmodel: "a agent: b"\n---\nGo.'


@pytest.mark.parametrize(
    ("text", "changed"),
    [
        ("---\na: b\n---\n\n\n  Old.  \n\n", "---\na: b\n---\n\n\nNew.\n---\nMore.  \n\n"),
        ("---\na: b\n---\nOld.", "---\na: b\n---\nNew.\n---\nMore."),
        ("---\na: b\n---", "---\na: b\n---\nNew.\n---\nMore.\n"),
        ("", "New.\n---\nMore.\n"),
    ],
)
def test_a_prompt_keeps_the_space_around_it(text, changed):
    assert with_prompt(text, written_prompt(text)) == text
    assert with_prompt(text, "New.\n---\nMore.\n") == changed


def test_a_prompt_is_never_taken_for_frontmatter():
    assert written_values(with_prompt("Old.", "---\nmodel: a\n---\nGo.")) == {}


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("---\nmodel: a\n--\nGo.", 1),
        ("---\nmodel: a\n--\nGo on.\n---\nAnd on.", 3),
        ("--\nmodel: a\n---\nGo.", 2),
        ("---\ndescription: 'Bob's job'\n---\nGo.", 2),
        ("---\nbudget: lots\nfrequncy: daily\n---\nGo.", None),
    ],
)
def test_broken_frontmatter_is_an_obstacle_and_a_bad_value_is_none(text, line):
    assert getattr(obstacle(text), "line", None) == line


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["\n", "\r\n"]), min_size=9, max_size=9), st.booleans())
def test_each_line_keeps_its_own_end(ends, has_mark):
    def saved(*lines):
        text = "".join(
            line + end for line, end in zip(lines, ends, strict=True) if line is not None
        )
        return ("\ufeff" * has_mark + text + "Last.").encode()

    def edited(key, value):
        return encoded_like(old, with_value(plain_text(old.decode()), key, value))

    rest = ("---", "", "Go.", "", "", "Go.")
    old = saved("---", "model: a", "budget: 2", *rest)
    assert edited("model", "b") == saved("---", "model: b", "budget: 2", *rest)
    assert edited("model", "") == saved("---", None, "budget: 2", *rest)
    assert edited("agent", "c") == saved("---", "model: a", f"budget: 2{ends[2]}agent: c", *rest)


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_one_kind_of_line_end_stays_the_only_one(end):
    assert encoded_like(b"a" + end, "b\r\nc\n") == b"b" + end + b"c" + end
