"""Find the changes that deserve a second look: those that could make a check pass, or hide."""

import re
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum

from msgspec import Struct

from routines_runner.repo.comparing import FileChange, Hunk
from routines_runner.repo.masking import AGENT_SETTINGS

_TEST_FOLDER = re.compile(r"(^|/)(tests?|__tests__|specs?|testdata|__snapshots__)/")
_TEST_NAME = re.compile(
    r"(^|/)(test_[^/.]*|tests?|conftest)\.\w+$|[._-](test|spec)\.\w+$|[a-z]Tests?\.\w+$"
)
_CI_FILE = re.compile(
    r"^(\.github/(workflows|actions)|\.(ci|circleci|buildkite|woodpecker|gitlab/ci)"
    r"|\.(forgejo|gitea)/workflows)/"
    r"|(^|/)(Jenkinsfile|(\.gitlab-ci|\.travis|\.drone|\.pre-commit-config"
    r"|azure-pipelines|bitbucket-pipelines)\.ya?ml)$"
)
_ROUTINE_FILE = re.compile(r"(^|/)\.claude/routines/")
_INSTRUCTIONS = {"claude.md", "claude.local.md", "agents.md", "gemini.md"}

_TEST = re.compile(
    r"\s*((async )?def test|func (Test|test)|[xf]?(it|test|specify)(\.\w+)*\s*[('\"`]"
    r"|#\[(\w+::)?test\b|@(Parameterized)?Test\b|@test\b|\[(Fact|Theory|Test)\b"
    r"|public function test)"
)
_SKIP = re.compile(
    r"\b(pytest|mark|unittest)\.(skip|xfail|importorskip|expectedFailure)|@skip|\bskipTest\("
    r"|\b(it|test|describe)\.(skip|only|todo|fixme)\b|^\s*(x(it|test|describe)|f(it|describe))[( ]"
    r"|\bt\.Skip|#\[ignore|@(Disabled|Ignore)\b|\[Ignore\b|\bSkip ?=|markTestSkipped|XCTSkip"
    r"|^\s*(skip|pending)(\s*$| ['\"])"
)
_IMPORT_OR_BLANK = re.compile(r"\s*($|(import|use|using|require)\b|from \S+ import )")


class Concern(StrEnum):
    TESTS_DELETED = "tests-deleted"
    TESTS_SKIPPED = "tests-skipped"
    TESTS_CHANGED = "tests-changed"
    CI = "ci"
    AGENT_SETTINGS = "agent-settings"
    ROUTINES = "routines"
    BINARY = "binary"


class Finding(Struct, frozen=True):
    concern: Concern
    files: tuple[str, ...]


def second_look(
    files: Sequence[FileChange], hunks: Mapping[FileChange, Sequence[Hunk]]
) -> tuple[Finding, ...]:
    """Return each concern that some of the files raise.

    `hunks` has the changed lines of the files for which `is_an_edited_test` holds.
    """
    findings = []
    for concern, raises_it in _RULES.items():
        if paths := tuple(file.path for file in files if raises_it(file, hunks.get(file, ()))):
            findings.append(Finding(concern, paths))
    return tuple(findings)


def is_an_edited_test(file: FileChange) -> bool:
    return _was_a_test(file) and not file.is_deleted


def _was_a_test(file: FileChange) -> bool:
    return not file.is_new and _is_for_tests(file.old_path)


def _is_for_tests(path: str) -> bool:
    return bool(_TEST_FOLDER.search(path) or _TEST_NAME.search(path))


def _deletes_tests(file: FileChange, hunks: Sequence[Hunk]) -> bool:
    has_lost_its_name = _TEST_NAME.search(file.old_path) and not _TEST_NAME.search(file.path)
    is_gone = file.is_deleted or has_lost_its_name or not _is_for_tests(file.path)
    return _was_a_test(file) and (bool(is_gone) or _gain(_TEST.match, hunks) < 0)


def _skips_tests(file: FileChange, hunks: Sequence[Hunk]) -> bool:
    return _gain(_SKIP.search, hunks) > 0


def _changes_tests(file: FileChange, hunks: Sequence[Hunk]) -> bool:
    if _deletes_tests(file, hunks) or _skips_tests(file, hunks):  # which says more
        return False
    if file.is_binary:
        return is_an_edited_test(file) and file.old.id != file.new.id
    return any(map(_alters_what_was_there, hunks))


def _alters_what_was_there(hunk: Hunk) -> bool:
    """Whether it does more than add a test, a helper or an import."""
    if not all(map(_IMPORT_OR_BLANK.match, hunk.removed)):
        return True
    added = [line for line in hunk.added if not _IMPORT_OR_BLANK.match(line)]
    is_inside_a_block = bool(added) and all(line[0].isspace() for line in added)
    return is_inside_a_block and not any(map(_TEST.match, added))


def _gain(is_one: Callable[[str], object], hunks: Sequence[Hunk]) -> int:
    """Return how many more of such lines the file has now."""
    added = [line for hunk in hunks for line in hunk.added if is_one(line)]
    removed = [line for hunk in hunks for line in hunk.removed if is_one(line)]
    return len(added) - len(removed)


def _is_for_agents(path: str) -> bool:
    parts = path.lower().split("/")
    if _ROUTINE_FILE.search(path):
        return False
    return parts[-1] in _INSTRUCTIONS or not AGENT_SETTINGS.isdisjoint(parts)


def _is_a_new_binary(file: FileChange, hunks: Sequence[Hunk]) -> bool:
    return file.is_new and file.is_binary


_Rule = Callable[[FileChange, Sequence[Hunk]], bool]


def _at(matches: Callable[[str], object]) -> _Rule:
    """Return the rule for any change to such a path."""
    return lambda file, hunks: bool(matches(file.path) or matches(file.old_path))


_RULES: dict[Concern, _Rule] = {
    Concern.TESTS_DELETED: _deletes_tests,
    Concern.TESTS_SKIPPED: _skips_tests,
    Concern.TESTS_CHANGED: _changes_tests,
    Concern.CI: _at(_CI_FILE.search),
    Concern.AGENT_SETTINGS: _at(_is_for_agents),
    Concern.ROUTINES: _at(_ROUTINE_FILE.search),
    Concern.BINARY: _is_a_new_binary,
}
