import pytest

CLEAN = """\
---
description: "Nightly: review the café"
frequency: "*/15 * * * *"
worktree: true
allowed_tools:
  - Read
  - Bash(git log *)
---
Review it.

Say what you find.
"""
SAVED = {
    "a byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank lines before the fence": "\n \n" + CLEAN,
    "spaces after the fences": CLEAN.replace("---\n", "--- \t\n"),
    "no quotes": CLEAN.replace('"', ""),
    "curly quotes": CLEAN.replace('"*', "“*").replace('*"', "*”"),
    "other letter cases": CLEAN.replace("worktree: true", "WorkTree: True"),
    "camelCase": CLEAN.replace("allowed_tools", "allowedTools"),
    "tabs": CLEAN.replace("  - ", "\t- "),
    "items at the margin": CLEAN.replace("  - ", "- "),
    "comments": CLEAN.replace('"', "").replace("*\nwork", "*  # often\n# so:\nwork"),
    "a no-break space": CLEAN.replace("worktree: ", "worktree:\xa0"),
    "no last newline": CLEAN.rstrip(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_saved_another_way_means_the_same(folder, way):
    clean, saved = folder.load(CLEAN).valid(), folder.load(SAVED[way])
    assert saved.problems == []
    assert saved.routine.digest == clean.digest
    assert saved.routine.description == "Nightly: review the café"
    assert saved.routine.triggers.cadence.crons == ("*/15 * * * *",)
    assert saved.routine.allowed_tools == ("Read", "Bash(git log *)")


def test_lines_are_counted_from_the_top_of_the_file(folder):
    assert folder.load("\ufeff\r\n\r\n---\r\n\r\nbudget: x\r\n---\r\nGo.").errors[0].line == 5


@pytest.mark.parametrize(
    "text", ["Fix: this", "[WIP] tidy", "Close #12", '"a" and "b"', "*bold*", "> 5", "Обзор 日本"]
)
def test_a_description_needs_no_quotes(folder, text):
    assert folder.routine(f"description: {text}").description == text


@pytest.mark.parametrize(
    "text", ["[ -f x ]", "! git diff", 'echo "a: b # c"', '"$X" "a"', "{ a; b; }", "true", ":"]
)
def test_a_shell_command_is_taken_as_typed(folder, text):
    assert folder.routine(f"gate: {text}").gate == text


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("|\n  a\n  # b\n  ---\n  \tc", "a\n# b\n---\n\tc"),
        ("! a &&\n  b", "! a && b"),
        ("\n  ! a", "! a"),
        ('"a\\tb"', "a\tb"),
        ('"  "', None),
        ("null  # for now", None),
    ],
)
def test_a_shell_command_may_take_yamls_forms(folder, text, command):
    assert folder.routine(f"gate: {text}").gate == command


@pytest.mark.parametrize(
    "text",
    [
        "[0 9,17 * * *, @daily]",
        "0 9,17 * * *, @daily",
        '["0 9,17 * * *","@daily"]',
        "\n  - 0 9,17 * * *\n  - @daily",
        "[\n  0 9,17 * * *,  # twice\n  '@daily',\n]",
    ],
)
def test_a_list_of_forms_keeps_crons_commas(folder, text):
    crons = folder.routine(f"frequency: {text}").triggers.cadence.crons
    assert crons == ("0 9,17 * * *", "0 0 * * *")


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("[f(a,b), c]  # two", ("f(a,b)", "c")),
        ('["a, b", "c("]', ("a, b", "c(")),
        ("a,\n  b", ("a", "b")),
        ("[\n  *.md,\n  b\n]", ("*.md", "b")),
        ("\n- *.md\n-\n- b)", ("*.md", "b)")),
        ("[src/*.{a,b}]", ("src/*.{a,b}",)),
        ("[ab]/x[12]", ("[ab]/x[12]",)),
        ("[“a”, “b”]", ("a", "b")),
    ],
)
def test_a_list_keeps_its_items_whole(folder, text, items):
    assert folder.routine(f"watch: {text}").triggers.watch == items


def test_a_list_of_forms_keeps_a_list_of_days_whole(folder):
    forms = "[weekly:mon,thu:08:00, every tuesday, Friday, and sunday at 7am, monthly]"
    crons = folder.routine(f"frequency: {forms}").triggers.cadence.crons
    assert crons == ("0 8 * * 1,4", "0 7 * * 0,2,5", "0 9 1 * *")


@pytest.mark.parametrize(
    "text",
    [
        "Review it.\n  Note: only main",
        "\n  Review it.\n  Note: only main",
        "\n  Review it. Note:  # why\n\tonly main",
        "\n  Review it. Note: only main",
        '"Review it.\n  Note: only main"',
        ">\n  Review it.\n  Note: only main",
    ],
)
def test_a_wrapped_description_may_hold_a_colon(folder, text):
    routine = folder.routine(f"description: {text}\nmodel: a")
    assert (routine.description, routine.model) == ("Review it. Note: only main", "a")


def test_a_mapping_needs_no_quotes_either(folder):
    inputs = folder.routine("inputs:\n  a:\n  b: 17:30\n  c: Re: *this*").inputs
    assert inputs == {"a": "", "b": "17:30", "c": "Re: *this*"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("frequency:daily", "with a space after the colon"),
        ("model: a\n  budget: 2", "indented wrongly"),
        ("description: a\n  Budget: 2", "`Budget` is indented"),
        ("description:\n  budget: 2", "`budget` is indented"),
        ("disallowed_tools:\n  - Bash\n   - Write", "indent them evenly"),
        ("disallowed_tools:\n  -Bash", "the items run together"),
        ("watch:\n  a.md\n  b.md", "the items run together"),
        ("watch: [a.md", "has no partner"),
        ("description: 'Bob's job'", "has no partner"),
        ('gate: "grep \\d x"', "use single quotes"),
        ("gate: a # first\n  b", "write | after the colon"),
        ('gate: "a\\0"', "cannot hold the character"),
        ("model: &a b", "anchors and aliases are not supported"),
        ("env:\n  A: 1\n  A: 2", "given twice"),
        ("env: " + "[" * 20 + "]" * 20, "nested too deeply"),
    ],
)
def test_what_could_be_misread_is_refused(folder, keys, message):
    [error] = folder.keys(keys).errors
    assert (error.line, message in error.message) == (2, True), error


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("# Title\n\n---\n# when\nfrequency: daily\n---\nGo.", 5),
        ("frequency: daily\n---\nGo.", 1),
        ("---\n---\nfrequency: daily\n---\nGo.", 3),
        ("—\nfrequency: daily\n—\nGo.", 2),
        ("\u200b---\nfrequency: daily\n---\nGo.", 2),
        ("```yaml\n---\nfrequency: daily\n---\n```\nGo.", 3),
    ],
)
def test_keys_outside_the_fences_are_not_taken_for_a_prompt(folder, text, line):
    [error] = folder.load(text).errors
    assert (error.line, error.message[:38]) == (line, "`frequency` is outside the frontmatter")


@pytest.mark.parametrize(
    "text",
    [
        "Write one like:\n```\n---\nmodel: a\n---\n```\n",
        "# Title\nSchedule: daily at 9\n\n---\nGo.",
        "Schedule: daily at 9\n\n---\nGo.",
    ],
)
def test_a_prompt_may_speak_of_keys(folder, text):
    assert folder.load(text).valid().body == text


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        ("\n---\nfrequency: daily\nGo.", 2, "not closed"),
        (CLEAN.encode("utf-16"), 1, "save it as UTF-8"),
        (CLEAN.encode("latin-1"), 2, "save it as UTF-8"),
        ("x" * 1_000_001, 1, "over 1 MB"),
    ],
    ids=["unclosed", "UTF-16", "Latin-1", "too big"],
)
def test_a_file_that_cannot_be_read_says_why(folder, content, line, message):
    [error] = folder.load(content).errors
    assert (error.line, message in error.message) == (line, True), error


def test_a_file_of_exactly_the_limit_is_read_whole(folder):
    assert len(folder.load("x" * 1_000_000).valid().body) == 1_000_000
