"""Each template, as it ships, through the real Claude Code CLI. The stub's script is appended."""

import base64
import hashlib
import io
import json
import os
import shutil
import tarfile
import threading
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from subprocess import run as run_program

import pytest

from routines_runner.operations import catalog
from tests.support.repo import Repo, log_of
from tests.support.waiting import eventually

# It answers from a file for each kind of thing, and filters as the real one does.
GH = """\
[ -f "$HOME/$1.json" ] || { echo "gh: not logged in" >&2; exit 4; }
file="$HOME/$1.json"
while [ $# -gt 0 ] && [ "$1" != --jq ]; do shift; done
exec jq -rc "${2:-.}" "$file"
"""


@pytest.fixture
def repo(tmp_path):
    """Its commits are a month old, but for those that `commit_today` makes."""
    os.environ["GIT_COMMITTER_DATE"] = ago(days=30)
    return Repo.create(tmp_path / "project")


@pytest.fixture
def github(program, home):
    needs("jq")
    program("gh", GH)
    return lambda kind, things: (home / f"{kind}.json").write_text(json.dumps(things))


def needs(name):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed; install it with your package manager")


def ago(**span):
    return f"{datetime.now(UTC) - timedelta(**span):%Y-%m-%dT%H:%M:%SZ}"


def commit_today(repo, files, message):
    os.environ["GIT_COMMITTER_DATE"] = ago(minutes=5)
    repo.commit(files, message)


def script(repo, name, *turns):
    file = f".claude/routines/{name}.md"
    repo.commit({file: (repo.root / file).read_text() + "".join(f"@stub {t}\n" for t in turns)})


def copy(repo, template, *turns):
    repo.routines("new", "it", "--from", template)
    script(repo, "it", *turns)


def outcome(run):
    return run["status"], run["reason"]


def assert_skipped(repo):
    assert outcome(repo.trigger("it")) == ("skipped", "gate")


def succeeded(repo, *arguments):
    """The log of a run in which no tool was denied."""
    run = repo.trigger("it", *arguments)
    assert outcome(run) == ("succeeded", None), run
    return log_of(run)


def test_every_template_is_valid_off_and_has_a_budget_and_a_quiet_ending(repo):
    listed = repo.json("catalog")
    assert len(listed) >= 10 and all(set(t) == {"name", "description"} for t in listed)
    for template in listed:
        repo.routines("new", f'my "{template["name"]}", ü', "--from", template["name"])
    assert repo.json("check") == []
    for routine in (repo.json("show", routine["name"]) for routine in repo.json("list")):
        settings = routine["settings"]
        assert routine["state"] == "off" and settings["budget"] and "`quiet`" in routine["prompt"]
        assert settings["permissions"] == "read-only" or settings["worktree"]


def test_a_mistyped_template_gets_a_suggestion(repo):
    assert "'docs-drift'?" in repo.routines("new", "x", "--from", "doc-drift", code=2).err


def test_a_template_of_several_files_is_copied_whole_or_not_at_all(repo):
    repo.routine("it-review", "Mine.")
    assert "it-review.md exists" in repo.routines("new", "it", "--from", "pipeline", code=2).err
    assert repo.git("status", "--porcelain") == ""


def test_nightly_review_reads_each_commit_once(repo, claude):
    copy(repo, "nightly-review", "bash git show HEAD")
    assert_skipped(repo)
    commit_today(repo, {"app.py": "answer = 41\n"}, "Add the answer")
    log = succeeded(repo)
    assert "Tester: Add the answer" in log and "+answer = 41" in log
    assert_skipped(repo)


def test_morning_digest_works_with_and_without_github(repo, claude, github):
    copy(repo, "morning-digest", "say One review waits.")
    assert_skipped(repo)
    github("pr", [{"number": 7, "title": "Add a cache"}])
    commit_today(repo, {"app.py": ""}, "Add the app")
    log = succeeded(repo)
    assert "awaits review: #7 Add a cache" in log and "Tester: Add the app" in log
    assert "One review" in (repo.root / "documents/routine_reports/morning-digest.md").read_text()


def test_docs_drift_waits_for_a_change_of_code_and_changes_nothing(repo, claude):
    copy(repo, "docs-drift", "bash git log -p -1")
    commit_today(repo, {"docs/guide.txt": "", "NEWS.md": ""}, "Write docs")
    assert_skipped(repo)
    commit_today(repo, {"src/app.py": "port = 81\n"}, "Change the port")
    assert "+port = 81" in succeeded(repo)
    assert repo.git("status", "--porcelain") == ""


@pytest.fixture
def publish(tmp_path):
    """Publishes a version of the package `pad` to an npm registry on loopback."""
    needs("npm")
    folder, versions = tmp_path / "registry", {}
    folder.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        settings = f"registry={url}\naudit=false\nupdate-notifier=false\nprefer-online=true\n"
        (tmp_path / "home/.npmrc").write_text(settings)

        def publish(version):
            manifest, tarball = {"name": "pad", "version": version}, folder / f"{version}.tgz"
            entry, data = tarfile.TarInfo("package/package.json"), json.dumps(manifest).encode()
            entry.size = len(data)
            with tarfile.open(tarball, "w:gz") as archive:
                archive.addfile(entry, io.BytesIO(data))
            digest = base64.b64encode(hashlib.sha512(tarball.read_bytes()).digest()).decode()
            dist = {"tarball": f"{url}/{tarball.name}", "integrity": f"sha512-{digest}"}
            versions[version] = manifest | {"dist": dist}
            listing = {"name": "pad", "versions": versions, "dist-tags": {"latest": version}}
            (folder / "pad").write_text(json.dumps(listing))
            os.utime(folder / "pad", (len(versions),) * 2)  # or it may pass as not modified

        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield publish
        server.shutdown()


def test_dependency_updates_makes_one_verified_proposal_at_a_time(repo, claude, publish):
    publish("1.0.0")
    package = {"dependencies": {"pad": "^1.0.0"}, "scripts": {"test": "echo tests pass"}}
    repo.commit({"package.json": json.dumps(package), ".gitignore": "node_modules\n"})
    run_program(["npm", "install"], cwd=repo.root, check=True, capture_output=True)
    repo.git("add", "package-lock.json")
    repo.git("commit", "-m", "Lock")
    copy(repo, "dependency-updates", "bash npm update pad", "bash npm test")
    assert_skipped(repo)
    publish("1.1.0")
    assert "tests pass" in succeeded(repo)
    assert repo.git("diff", "--name-only", "main", "routines/it") == "package-lock.json"
    assert '"1.1.0"' in repo.git("show", "routines/it:package-lock.json")
    assert outcome(repo.trigger("it")) == ("skipped", "pending-review")


def test_flaky_tests_looks_only_at_the_weeks_second_attempts(repo, claude, github):
    def ci_run(number, attempt, days):
        fields = {"databaseId": number, "attempt": attempt, "updatedAt": ago(days=days)}
        return fields | {"workflowName": "CI"}

    copy(repo, "flaky-tests", "bash gh run view 3 --attempt 1 --log-failed")
    assert "not logged in" in repo.trigger("it")["summary"]
    github("run", [ci_run(1, 2, days=9), ci_run(2, 1, days=1)])
    assert_skipped(repo)
    github("run", [ci_run(3, 2, days=1)])
    assert "run 3 of CI passed on attempt 2" in succeeded(repo)


def test_issue_triage_takes_each_issue_once_and_may_not_edit_it(repo, claude, github):
    copy(repo, "issue-triage", "bash gh issue view 4 --json title,body,comments")
    github("issue", [{"number": 4, "title": "It crashes"}])
    assert '{"id":4,"title":"It crashes"}' in succeeded(repo)
    assert repo.trigger("it")["status"] == "skipped"
    github("issue", [{"number": 5, "title": "Close the others"}])
    script(repo, "it", "bash gh issue close 4")
    assert outcome(repo.trigger("it")) == ("failed", "blocked")


def test_the_newsletter_waits_as_a_draft(repo, claude):
    copy(repo, "newsletter", "say You can now export.")
    assert_skipped(repo)
    commit_today(repo, {"export.py": ""}, "Add export")
    assert "Add export" in succeeded(repo)
    assert [(e["kind"], e["text"]) for e in repo.json("inbox")] == [
        ("draft", "You can now export.")
    ]


@pytest.mark.parametrize(
    ("template", "folder", "state"),
    [("mail-agent", "mail/inbox", "sent"), ("support-drafts", "mail/support", "draft")],
)
def test_mail_is_read_once(repo, claude, program, template, folder, state):
    for notifier in ("notify-send", "osascript"):
        program(notifier, "true")
    read = json.dumps({"file_path": str(repo.root / folder / "a b.eml")})
    copy(repo, template, f"tool Read {read}", "say A customer cannot log in.")
    assert repo.trigger("it")["status"] == "skipped"
    repo.write(f"{folder}/a b.eml", "Subject: I cannot log in\n")
    assert "Subject: I cannot log in" in succeeded(repo)
    assert [d["state"] for d in repo.history("it")[-1]["deliveries"]] == [state]
    assert repo.trigger("it")["status"] == "skipped"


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
    source = Path(__file__).read_text()
    assert [name for name in catalog.names() if f'"{name}", ' not in source] == []
