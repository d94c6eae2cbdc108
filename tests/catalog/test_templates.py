"""The catalog as a whole, and the templates that need only git and files."""

import json
from pathlib import Path

from routines_runner.operations import catalog
from tests.catalog.helpers import assert_skipped, copy, outcome, script, succeeded
from tests.support.repo import log_of
from tests.support.waiting import eventually


def test_every_template_is_valid_off_and_has_a_budget_and_a_quiet_ending(repo, installed):
    listed = repo.json("catalog")
    assert len(listed) >= 10 and all(set(t) == {"name", "description"} for t in listed)
    for template in listed:
        repo.routines("new", f'my "{template["name"]}", ü', "--from", template["name"])
    assert [p for p in repo.json("check") if "sandbox install" not in p["message"]] == []
    for routine in (repo.json("show", routine["name"]) for routine in repo.json("list")):
        settings = routine["settings"]
        assert routine["state"] == "off" and settings["budget"] and "`quiet`" in routine["prompt"]
        assert settings["permissions"] == "read-only" or settings["worktree"]
        assert settings["sandbox"] or settings["permissions"] != "full"


def test_a_mistyped_template_gets_a_suggestion(repo):
    assert "'docs-drift'?" in repo.routines("new", "x", "--from", "doc-drift", code=2).err


def test_a_template_of_several_files_is_copied_whole_or_not_at_all(repo):
    repo.routine("it-review", "Mine.")
    assert "it-review.md exists" in repo.routines("new", "it", "--from", "pipeline", code=2).err
    assert repo.git("status", "--porcelain") == ""


def test_a_template_that_runs_commands_says_how_to_get_the_sandbox(repo):
    assert "`routines sandbox install`" in repo.routines("new", "it", "--from", "fix-ci").err


def test_a_template_that_needs_the_sandbox_gets_the_options_of_the_base(repo):
    repo.routine("_project", permissions="full", worktree=True, sandbox={"read": ["/usr"]})
    repo.routines("new", "it", "--from", "fix-ci")
    assert repo.json("show", "it")["settings"]["sandbox"]["read"] == ["/usr"]


def test_nightly_review_comes_with_a_fixer_that_need_not_be_enabled(repo):
    said = repo.routines("new", "it", "--from", "nightly-review").out
    assert "it-fix.md" in said and "enable it-fix" not in said
    assert repo.json("show", "it")["settings"]["actions"]["fix"]["trigger"] == "it-fix"


def test_nightly_review_reads_a_teammates_old_commit_once(repo, claude, push):
    copy(repo, "nightly-review", "bash git show HEAD")
    succeeded(repo)
    assert_skipped(repo)
    push({"app.py": "answer = 41\n"}, "Add the answer")
    log = succeeded(repo)
    assert "Tester: Add the answer" in log and "+answer = 41" in log
    assert "Tester: Change some files" not in log
    assert_skipped(repo)


def test_nightly_review_runs_the_code_and_proposes_nothing(repo, claude, sandbox):
    repo.commit({"go.sh": "echo it gives $((6 * 7))"})
    copy(repo, "nightly-review", "bash sh go.sh | tee proof.txt", "say One fault.")
    assert "it gives 42" in succeeded(repo)
    assert [(e["kind"], e["text"]) for e in repo.json("inbox")] == [("answer", "One fault.")]


def test_nightly_review_is_enabled_with_no_sandbox_and_no_tests(repo, claude):
    repo.routines("new", "--from", "nightly-review")
    said = repo.routines("enable", "nightly-review", "--warmup", "1s", "--wait").out
    assert "It only reports" in said
    assert [outcome(run) for run in repo.history()] == [("succeeded", None)]


def test_fix_lint_may_run_the_linter_without_the_sandbox(repo, claude):
    scripts = {"test": "node app.js", "lint": "grep -n var app.js"}
    files = {"package.json": json.dumps({"scripts": scripts}), ".gitignore": "node_modules"}
    repo.commit(files | {"app.js": "var a = 1\n", ".npmrc": "offline\nupdate-notifier=false"})
    copy(repo, "fix-lint", "bash npm run lint", "bash rm app.js", "write app.js const a = 1")
    assert "1:var a = 1" in succeeded(repo)
    assert repo.git("show", "routines/it:app.js") == "const a = 1"


def test_migrate_waits_until_it_is_told_what_to_change(repo):
    copy(repo, "migrate")
    assert "fill in `change` and `pattern`" in repo.trigger("it")["summary"]


def test_migrate_lists_the_committed_files_that_match(repo):
    repo.commit({"a.py": "import old", "b/ü: c.py": "import old", "done.py": "import new"})
    repo.write("draft.py", "import old")
    copy(repo, "migrate", "say import old")
    inputs = ("-i", "change=Use new.", "-i", "pattern=import (old|older)")
    listed = repo.json("trigger", "it", "--dry-run", *inputs)["items"]
    assert [item["id"] for item in listed] == ["a.py", "b/ü: c.py"]


def test_migrate_makes_a_proposal_for_a_file(repo, claude):
    repo.commit({"a.py": "import old"})
    copy(repo, "migrate", "bash rm a.py", "write a.py import new")
    assert "Use new." in succeeded(repo, "-i", "change=Use new.", "-i", "pattern=old")
    assert "+import new" in repo.routines("diff", "it", "--item", "a.py").out


def test_docs_drift_proposes_corrections_after_a_change_of_code(repo, claude):
    copy(repo, "docs-drift", "bash git log -p -1", "write docs/port.txt It is 81.")
    repo.commit({"docs/guide.txt": "", "NEWS.md": ""}, "Write docs")
    assert_skipped(repo)
    repo.commit({"src/app.py": "port = 81\n"}, "Change the port")
    assert "+port = 81" in succeeded(repo)
    assert repo.git("show", "routines/it:docs/port.txt") == "It is 81."
    assert_skipped(repo)


def test_the_newsletter_waits_as_a_draft(repo, claude):
    copy(repo, "newsletter", "say You can now export.")
    repo.commit({"export.py": ""}, "Add export")
    assert "Add export" in succeeded(repo)
    assert_skipped(repo)
    assert [(e["kind"], e["text"]) for e in repo.json("inbox")] == [
        ("draft", "You can now export.")
    ]


def test_the_pipeline_builds_a_spec_only_once_it_is_approved(repo, claude):
    copy(repo, "pipeline", "write specs/greeting.md Say hello.")
    script(repo, "it-build", "bash cat specs/greeting.md", "write hello.py print('hello')")
    script(repo, "it-review", "bash git show HEAD", "say accept")
    for step in ("it-build", "it-review"):
        repo.routines("enable", step)
    assert_skipped(repo)
    succeeded(repo, "--input", "idea=A greeting")
    [build] = repo.history("it-build")
    assert build["status"] == "waiting"
    repo.routines("approve", build["id"])
    [review] = repo.ended("it-review")
    assert review["summary"] == "accept" and "+print('hello')" in log_of(review)
    built = repo.git("diff", "--name-only", "main", "routines/it-build")
    assert built.split() == ["hello.py", "specs/greeting.md"]


def test_the_repairer_gets_the_log_of_a_routine_that_switched_itself_off(repo, claude):
    copy(repo, "repairer", "bash cat .claude/routines/broken.md")
    repo.routine("broken", command="echo no such table; exit 3", frequency="1s", retries=0)
    assert_skipped(repo)
    repo.routines("enable", "it")
    repo.routines("enable", "broken", "--no-warmup")
    eventually(lambda: not repo.json("show", "broken")["enabled"])
    repair = repo.ended("it", 2)[-1]
    assert outcome(repair) == ("succeeded", None)
    assert "switched itself off" in log_of(repair) and "no such table" in log_of(repair)


def test_each_template_has_a_test_here():
    source = "".join(file.read_text() for file in Path(__file__).parent.glob("test_*.py"))
    assert [name for name in catalog.names() if f'"{name}"' not in source] == []
