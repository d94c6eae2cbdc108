import pytest

from routines_runner.system.globs import find_files, matching

FILES = ["a.md", "b.py", "docs/c.md", "docs/deep/d.md"]


@pytest.mark.parametrize(
    ("patterns", "found"),
    [
        (["*.md"], ["a.md"]),
        (["**/*.md"], ["a.md", "docs/c.md", "docs/deep/d.md"]),
        (["docs/*"], ["docs/c.md"]),
        (["./docs/", "docs/c.md"], ["docs/c.md", "docs/deep/d.md"]),
        (["*.{md,py}"], ["a.md", "b.py"]),
        (["."], FILES),
        (["./"], FILES),
        (["{..,x}/outside.md"], []),
        ([], []),
    ],
)
def test_a_pattern_means_the_same_on_disk_and_in_a_list(tmp_path, patterns, found):
    root = tmp_path / "root"
    (root / "docs/deep").mkdir(parents=True)
    for name in [*FILES, "../outside.md"]:
        (root / name).touch()
    assert find_files(root, patterns) == found
    assert matching(FILES, patterns) == found


def test_on_disk_a_hidden_file_must_be_named(tmp_path):
    (tmp_path / ".env").touch()
    assert find_files(tmp_path, ["*"]) == []
    assert find_files(tmp_path, [".env"]) == [".env"]
