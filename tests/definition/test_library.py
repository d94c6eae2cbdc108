import os

import pytest

from routines_runner.definition.chains import chain_fault
from routines_runner.definition.generated import LOOP_PROMPT
from routines_runner.definition.library import Library
from routines_runner.errors import UsageError
from routines_runner.models.routine import After, Ending
from routines_runner.repo.project import find_project
from routines_runner.settings import Settings


def test_a_name_is_the_path_below_the_folder(folder):
    for path in ("a.md", "team/b.MD", "c/SKILL.md", "обзор кода.md", "cafe\u0301.md"):
        folder.write(path, "Go.")
    assert folder.library().names() == ["a", "c", "café", "team-b", "обзор кода"]
    assert folder.library().require("ОБЗОР КОДА").file == ".claude/routines/обзор кода.md"


def test_some_files_are_not_routines(folder):
    for path in ("README.md", "a/readme.md", "_b.md", "_c/d.md", ".e.md", "f.txt", "\x01...md"):
        folder.write(path, "Go.")
    assert folder.library().names() == []


def test_two_files_with_one_name_are_an_error_for_that_name_alone(folder):
    for path in ("a-b.md", "A/b.md", "c.md"):
        folder.write(path, "Go.")
    assert "a-b.md has the same name" in folder.library().require("a-b").errors[0].message
    assert folder.library().require("c").valid().body == "Go."


def test_a_pipe_or_a_broken_link_is_an_error_and_no_hang(folder):
    folder.write("a.md", "Go.")
    os.mkfifo(folder.project.routines / "pipe.md")
    (folder.project.routines / "link.md").symlink_to("gone")
    library = folder.library()
    assert [name for name in library.names() if library.require(name).errors] == ["link", "pipe"]


def test_a_mistyped_name_gets_a_suggestion(folder):
    folder.write("nightly.md", "Go.")
    with pytest.raises(UsageError, match="did you mean 'nightly'"):
        folder.library().require("nigthly")


def test_a_variant_inherits_and_overrides(folder):
    folder.write("_base.md", "---\nmodel: a\nbudget: 1\nretries: 0\nenv: A=1, B=1\n---\nBase.\n")
    r = folder.load("---\nextends: base\nmodel: b\nbudget:\nenv: B=2\n---\n").valid()
    assert (r.model, r.budget, r.retries, r.body) == ("b", None, 0, "Base.\n")
    assert r.env == {"A": "1", "B": "2"}


@pytest.mark.parametrize("base", ["x", "_x", "./_x.md"])
def test_a_variant_can_build_on_the_prompt_of_its_base(folder, base):
    folder.write("_x.md", "Base.\n")
    routine = folder.load(f"---\nextends: {base}\n---\n{{{{ base_prompt }}}} More.").valid()
    assert routine.body == "Base. More."


def test_a_fault_in_a_base_names_the_base(folder):
    folder.write("_base.md", "---\nmodel: a\ntimeout: 3\n---\n")
    assert str(folder.keys("extends: base").errors[0]).startswith(".claude/routines/_base.md:3: ")


def test_extends_cannot_go_round_or_name_nothing(folder):
    folder.write("y.md", "---\nextends: x\n---\n")
    assert "goes round: x → y → x" in folder.keys("extends: y").errors[0].message
    assert "there is no 'other' to extend" in folder.keys("extends: other").errors[0].message


@pytest.mark.parametrize(
    ("chains", "fault"),
    [
        ({"a": [After("b")], "b": [After("c")], "c": [After("A")]}, "round: a → c → b → a"),
        ({"a": [After("a")]}, "round: a → a"),
        ({"a": [After("*")], "b": [After("a")]}, "round: a → b → a"),
        ({"a": [After("buidl")], "build": []}, "did you mean 'build'?"),
    ],
)
def test_after_cannot_go_round_or_name_nothing(chains, fault):
    assert fault in chain_fault("a", chains)


@pytest.mark.parametrize(
    "chains",
    [
        {"a": [After("b"), After("c")], "b": [After("c")], "c": []},
        {"a": [After("*")], "b": []},
        {"a": [After("*", Ending.DISABLED)], "b": [After("a")]},
        {"a": [After("b")], "b": [After("c")], "c": [After("b")]},
    ],
)
def test_a_routine_on_no_cycle_has_no_fault(chains):
    assert chain_fault("a", chains) is None


def test_a_generated_routine_reads_back_as_it_was_given(folder):
    text = 'a: "b" # \\ 🙂 \x7f\x85\u2028\n---'
    folder.library().generated.write("r", {"inputs": {"a": text}, "model": None}, "---\nHi.")
    routine = folder.library().require("r").valid()
    assert (routine.inputs, routine.model, routine.body) == ({"a": text}, None, "---\nHi.\n")


def test_a_loop_reads_its_prompt_afresh(folder):
    folder.library().generated.write("loop", {"frequency": "5m"}, LOOP_PROMPT)
    assert folder.library().require("loop").valid().body.startswith("Tend the current branch")
    folder.write("../loop.md", "Mine.")
    assert folder.library().require("loop").valid().body == "Mine."


def bodies(repo):
    """What automatic runs follow, and what `trigger` runs."""
    library = Library(find_project(repo.root), Settings())
    return [d and d.valid().body.strip() for d in (library.automatic("é"), library.on_disk("é"))]


def test_on_the_default_branch_the_file_on_disk_counts(repo):
    repo.routine("é", "Committed.")
    repo.write(".claude/routines/é.md", "Edited.")
    assert bodies(repo) == ["Edited.", "Edited."]


@pytest.mark.parametrize("checkout", [["-b", "other"], ["--detach"]])
def test_elsewhere_the_default_branchs_copy_counts_with_its_base(repo, checkout):
    repo.routine("_base", "Main.")
    repo.routine("é", extends="base")
    repo.git("checkout", "-q", *checkout)
    repo.routine("_base", "Other.")
    assert bodies(repo) == ["Main.", "Other."]


def test_an_old_branch_does_not_stop_a_routine(repo):
    repo.git("branch", "old")
    repo.routine("é", "Main.")
    repo.git("checkout", "-q", "old")
    assert bodies(repo) == ["Main.", None]


def test_a_routine_that_the_default_branch_never_had_follows_the_disk(repo):
    repo.git("checkout", "-q", "-b", "other")
    repo.routine("é", "New.")
    assert bodies(repo) == ["New.", "New."]


def test_an_old_branch_does_not_bring_a_removed_routine_back(repo):
    repo.routine("é", "Old.")
    repo.git("branch", "old")
    repo.git("rm", "-q", ".claude/routines/é.md")
    repo.git("commit", "-q", "-m", "Remove it")
    repo.git("checkout", "-q", "old")
    assert bodies(repo) == [None, "Old."]
