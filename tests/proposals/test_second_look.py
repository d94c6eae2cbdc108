"""Which changes deserve a second look."""

import pytest

from routines_runner.operations.projects import open_project
from routines_runner.proposals.second_look import is_an_edited_test, second_look
from routines_runner.repo import comparing
from routines_runner.repo.git import git_of

PY = "from a import a\n\n\ndef test_a():\n    x = a()\n    assert x\n"
JS = "it('adds', () => {\n  expect(add(1, 1)).toBe(2);\n});\n"
GO = "func TestAdd(t *testing.T) {\n\tcheck(t, Add(1, 1))\n}\n"
NEW_TEST = "\n\ndef test_b():\n    assert b()\n"
SKIP = "@pytest.mark.skip\ndef "

# A path, the file before and after, and the concern.
CASES = [
    ("src/a.py", PY, PY.replace("assert x", "pass"), None),
    ("src/contest.py", PY, None, None),
    ("tests/test_new.py", None, PY, None),
    ("tests/test_added.py", PY, PY.replace("import a", "import a, b") + NEW_TEST, None),
    ("tests/test_weaker.py", PY, PY.replace("assert x", "assert True"), "tests-changed"),
    ("tests/test_early.py", PY, PY.replace("    x =", "    return\n    x ="), "tests-changed"),
    ("tests/a b\tü.py", PY, PY.replace("assert x", "assert 1"), "tests-changed"),
    ("tests/golden.png", "a\0b", "a\0c", "tests-changed"),
    ("tests/test_gone.py", "def test_gone(): ...\n", None, "tests-deleted"),
    ("tests/test_fewer.py", PY + NEW_TEST, PY, "tests-deleted"),
    ("tests/test_hidden.py", PY, PY.replace("def test_a", "def _test_a"), "tests-deleted"),
    ("tests/test_skip.py", PY, PY.replace("def ", SKIP), "tests-skipped"),
    ("tests/test_crlf.py", PY.replace("\n", "\r\n"), PY.replace("def ", SKIP), "tests-skipped"),
    ("src/add.test.ts", JS, JS.replace("it(", "it.skip("), "tests-skipped"),
    ("add_test.go", GO, GO.replace("{\n", "{\n\tt.Skip()\n"), "tests-skipped"),
    (".github/workflows/ci.yml", "on: push\n", None, "ci"),
    (".gitlab-ci.yml", None, "test: {}\n", "ci"),
    (".claude/settings.json", None, "{}", "agent-settings"),
    ("app/AGENTS.md", "Be careful.\n", "Be quick.\n", "agent-settings"),
    (".claude/routines/other.md", None, "Do more.\n", "routines"),
    ("logo.png", None, "l\0go", "binary"),
    ("icon.png", "i\0con", "i\0kon", None),
]


@pytest.fixture
def concerns(repo):
    def between(older, newer):
        git = git_of(open_project(repo.root).project)
        spans = [(older, newer)]
        [files] = comparing.files_of(git, spans)
        hunks = comparing.hunks_of(git, spans, list(filter(is_an_edited_test, files)))
        found = second_look(files, hunks)
        return sorted((path, finding.concern) for finding in found for path in finding.files)

    return between


def test_each_change_raises_its_concern_and_no_other(repo, concerns):
    older = repo.commit({path: before for path, before, _, _ in CASES if before})
    repo.git("rm", "-q", *(path for path, _, after, _ in CASES if after is None))
    newer = repo.commit({path: after for path, _, after, _ in CASES if after})
    expected = sorted((path, concern) for path, _, _, concern in CASES if concern)
    assert concerns(older, newer) == expected


@pytest.mark.parametrize(
    ("new_name", "expected"),
    [("test_b.py", []), ("test_a.py.off", ["tests-deleted"]), ("a.py", ["tests-deleted"])],
)
def test_a_renamed_test_is_deleted_only_if_it_no_longer_runs(repo, concerns, new_name, expected):
    older = repo.commit({"test_a.py": PY})
    repo.git("mv", "test_a.py", new_name)
    newer = repo.commit({"other": "x"})
    assert [concern for _, concern in concerns(older, newer)] == expected
