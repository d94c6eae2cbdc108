from routines_runner.triggers.commit import CommitPoller
from tests.support.manual import examples

SCRIPTS = {
    "diagnose": "@stub write test.txt fails",
    "fix": "@stub write fix.txt mended",
    "announce": "@stub say It is fixed",
}


def test_the_pipeline_works_as_shown(repo, claude, crank):
    shown = examples("docs/triggers.md")
    for name, script in SCRIPTS.items():
        text = shown[name].replace("verify: pytest", "verify: test -e test.txt")
        repo.commit({f".claude/routines/{name}.md": text + script})
        repo.routines("enable", name)
    repo.commit({"bugs/empty-cart.md": "The cart is empty."})
    crank.poll(CommitPoller(), "diagnose")
    crank.turn()
    repo.routines("approve", repo.json("inbox")[0]["run"])
    crank.turn()
    repo.routines("accept", "fix")
    assert sorted(file.name for file in repo.root.glob("*.txt")) == ["fix.txt", "test.txt"]
    draft = repo.json("inbox")[0]
    assert (draft["kind"], draft["text"]) == ("draft", "It is fixed")
