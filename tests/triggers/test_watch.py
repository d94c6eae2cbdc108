import pytest

from routines_runner.scheduling import queue
from routines_runner.triggers.watch import FilePoller
from tests.support.repo import warnings_of

APPEND_TO_ALL = 'for f in inbox/*.md; do echo x >> "$f"; done'


@pytest.fixture
def watch(repo, crank):
    """Arms the routine `r`, and gives a function that lets it notice what has changed."""

    def arm(body="", /, **keys):
        repo.commit({"inbox/a.md": "a", "inbox/old.md": "old"})
        crank.enable("r", body, **{"watch": ["inbox/*.md"], **keys})
        listener = FilePoller()

        def notice():
            crank.poll(listener, "r")
            return crank.payloads("r")

        return notice

    return arm


def test_logs_in_a_documents_folder_of_another_case_fire_nothing(repo, watch):
    notice = watch(command="true", watch=["**/*.log"])
    repo.write("Documents/routine_logs/r/a.log", "as macOS would place it")
    assert notice() == []


def test_only_new_content_in_matching_files_fires(repo, watch):
    notice = watch(command="true")
    repo.write("inbox/a.md", "a")
    repo.write("inbox/other.txt", "new")
    repo.write("inbox/.a.md", "an editor's")
    assert notice() == []
    repo.write("inbox/a.md", "b")
    repo.write("inbox/né w.md", "")
    (repo.root / "inbox/old.md").unlink()
    assert notice() == ["inbox/a.md\ninbox/né w.md\ninbox/old.md"]


def test_a_burst_fires_once_when_it_is_over(repo, crank, watch):
    notice, listener = watch(command="true"), FilePoller()
    for number in range(5):
        repo.write(f"inbox/{number}.md", "new")
        listener.poll(crank.ctx(), crank.ctx().switch("r"))
    assert repo.history("r") == []
    assert [payload.count(".md") for payload in notice()] == [5]


def test_the_payload_lists_a_thousand_paths_at_most(repo, crank, watch):
    notice = watch(command="true")
    for number in range(1003):
        repo.write(f"inbox/{number:04}.md", "")
    assert notice()[0].endswith("inbox/0999.md")
    crank.turn()
    cut = "only 1,000 of the 1,003 changed files are listed."
    assert repo.history()[0]["warnings"] == [cut]


def test_the_logs_do_not_fire_it(repo, crank, watch):
    notice = watch(command="true", watch=["**"], worktree=True)
    repo.write("inbox/a.md", "changed")
    notice()
    crank.turn()
    assert notice() == ["inbox/a.md"]


@pytest.mark.parametrize(
    "command",
    [
        "echo $ROUTINE_RUN_ID >> inbox/a.md",
        "echo reply >'inbox/new one.md'",
        'uname; echo "a > b" > "./inbox/a.md" 2>&1',
    ],
)
def test_what_it_certainly_wrote_fires_nothing_and_shows_in_its_history(
    repo, crank, watch, command
):
    notice = watch(command=command)
    repo.write("inbox/a.md", "changed")
    notice()
    crank.turn()
    assert notice() == ["inbox/a.md"]
    assert "taken as its own edits, which fire nothing: inbox/" in warnings_of(repo.history("r")[0])


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("echo x >> inbox/a.md", "inbox/new.md"),
        ("cat inbox/*.md inbox/a.md > all.txt", "inbox/a.md"),
        ("find . -name '*.md'", "inbox/a.md"),
        ("stat . inbox/a.md", "inbox/a.md"),
        ("echo '>' inbox/a.md", "inbox/a.md"),
    ],
)
def test_a_persons_change_during_a_run_queues_behind_it(repo, crank, watch, latch, command, path):
    notice = watch(command=f"{command}; {latch.command}")
    repo.write("inbox/a.md", "changed")
    notice()
    crank.start()
    latch.wait()
    repo.write(path, "from a person")
    notice()
    latch.open()
    crank.turn()
    assert notice() == ["inbox/a.md", path]
    crank.turn()
    assert len(notice()) == 2


def test_edits_that_it_does_not_name_fire_it_only_once_more(repo, crank, watch):
    notice = watch(command=APPEND_TO_ALL)
    repo.write("inbox/a.md", "changed")
    for _ in range(3):
        notice()
        crank.turn()
    assert notice() == ["inbox/a.md", "inbox/a.md\ninbox/old.md"]
    assert warnings_of(repo.history("r")[1]).endswith("nothing: inbox/a.md, inbox/old.md.")


def test_an_agents_writes_are_its_own_and_its_reads_are_not(repo, claude, crank, watch, latch):
    script = f"""
        @stub tool Read {{"file_path": "{repo.root}/inbox/a.md"}}
        @stub write {repo.root}/inbox/reply.md Thanks
        @stub bash {latch.command}
    """
    notice = watch(script, permissions="full")
    repo.write("inbox/a.md", "changed")
    notice()
    crank.start()
    latch.wait()
    repo.write("inbox/a.md", "changed again")
    latch.open()
    crank.turn()
    assert (repo.root / "inbox/reply.md").exists()
    assert notice() == ["inbox/a.md", "inbox/a.md"]


def test_two_routines_that_fire_each_other_come_to_a_stop(repo, crank, watch, monkeypatch):
    monkeypatch.setattr(queue, "DEPTH_LIMIT", 2)
    notice = watch(command="true")
    repo.write("hidden", "echo x >> inbox/a.md")
    crank.enable("answer", command="sh < hidden", after="r")
    repo.write("inbox/a.md", "changed")
    for _ in range(3):
        notice()
        crank.turn()
    assert len(notice()) == 2
    assert "refused 1 event" in repo.routines("why", "r").out
    repo.write("inbox/new.md", "from a person")
    assert notice()[2] == "inbox/a.md\ninbox/new.md"  # the refused change is not forgotten


def test_a_change_while_it_awaits_approval_fires_once_it_is_enabled(repo, crank, watch):
    notice = watch(command="true")
    file = repo.root / ".claude/routines/r.md"
    file.write_text(file.read_text().replace("---\n", "---\nenv: {A: b}\n", 1))
    repo.write("inbox/a.md", "changed")
    notice()
    crank.turn()
    assert (len(notice()), repo.history("r")[0]["reason"]) == (1, "changed")
    repo.routines("enable", "r", "--no-warmup")
    assert notice() == notice() == ["inbox/a.md", "inbox/a.md"]


def test_events_queue_up_to_the_limit_and_the_rest_are_refused_aloud(repo, crank, watch, caplog):
    watch(command="true")
    ctx, listener = crank.ctx(), FilePoller()
    for number in range(queue.QUEUE_LIMIT + 2):
        repo.write("inbox/a.md", "x" * (number + 2))
        for _ in range(2):
            listener.poll(ctx, ctx.switch("r"))
    assert [run["status"] for run in repo.history("r")] == ["queued"] * 100
    assert "refused 2 events" in repo.routines("why", "r").out
    assert "r refused an event, as 100 runs were already queued" in caplog.text
