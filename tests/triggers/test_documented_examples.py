import re
from pathlib import Path

from routines_runner.triggers.commit import CommitPoller
from tests.support.awkward import add_remote

PAGE = (Path(__file__).parents[2] / "docs/triggers.md").read_text()
EXAMPLES = re.findall(r"```markdown\n(.*?)```", PAGE, re.DOTALL)
STAGES = ("diagnose", "fix", "announce")


def test_every_example_is_a_valid_routine(repo):
    add_remote(repo)
    names = [*STAGES, *range(len(EXAMPLES))]
    repo.commit(
        {f".claude/routines/{name}.md": text for name, text in zip(names, EXAMPLES, strict=False)}
    )
    assert repo.json("check") == []
    assert len(repo.json("list")) == len(EXAMPLES) > len(STAGES)


def test_the_pipeline_works_as_shown(repo, claude, crank):
    scripts = ("@stub write test.txt fails", "@stub write fix.txt mended", "@stub say It is fixed")
    for name, text, script in zip(STAGES, EXAMPLES, scripts, strict=False):
        text = text.replace("verify: pytest", "verify: test -e test.txt")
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
