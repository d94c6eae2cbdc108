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
