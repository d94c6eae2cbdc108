import pytest


def test_a_variant_inherits_and_overrides_with_its_own_switch_and_history(repo, crank):
    repo.routine(
        "base", "The prompt.", command='echo "$BOX: $(cat)"', env={"BOX": "home"}, frequency="1h"
    )
    crank.enable("work", extends="base", env={"BOX": "work"})
    crank.turn(ahead=3600)
    assert [(run["routine"], run["summary"]) for run in repo.history()] == [
        ("work", "work: The prompt.")
    ]
    assert {r["name"]: r["state"] for r in repo.json("list")} == {"base": "off", "work": "on"}


def test_a_file_that_starts_with_an_underscore_is_only_a_base(repo):
    repo.routine("_base", "The prompt.", model="haiku")
    repo.routine("variant", extends="_base")
    assert [routine["name"] for routine in repo.json("list")] == ["variant"]
    assert repo.json("show", "variant")["settings"]["model"] == "haiku"


def test_a_cycle_is_an_error(repo):
    repo.routine("a", "A.", extends="b")
    repo.routine("b", "B.", extends="a")
    assert "a → b → a" in repo.json("check", code=1)[0]["message"]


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


def test_extends_cannot_go_round(folder):
    folder.write("y.md", "---\nextends: x\n---\n")
    assert "goes round: x → y → x" in folder.keys("extends: y").errors[0].message


def test_routines_that_share_a_faulty_base_are_each_told_once(folder):
    folder.write("_base.md", "---\nextends: gone\n---\n")
    for name in "ab":
        folder.write(f"{name}.md", "---\nextends: base\n---\nGo.")
    library = folder.library()
    assert [len(library.require(name).errors) for name in "ab"] == [1, 1]


def test_extends_must_name_a_file(folder):
    assert "there is no 'other' to extend" in folder.keys("extends: other").errors[0].message
