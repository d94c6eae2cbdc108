"""`for_each` that lists what is new since the last success."""

NEW_COMMITS = "git log --format=%s ${ROUTINE_LAST_COMMIT:+$ROUTINE_LAST_COMMIT..} | tee -a listed"
FAILS_ON_DEMAND = 'test ! -e "fail-$ROUTINE_ITEM"'


def define(repo, for_each=f"{NEW_COMMITS} | grep ^note", **keys):
    repo.routine("r", command=FAILS_ON_DEMAND, for_each=for_each, **keys)


def commit(repo, *subjects):
    for subject in subjects:
        repo.commit({subject: ""}, subject)


def listing(repo):
    """Trigger it, and return what `for_each` has printed."""
    repo.write("listed", "")
    repo.trigger("r")
    return sorted(word for word in (repo.root / "listed").read_text().split() if "note" in word)


def states(repo):
    return {item["id"]: item["state"] for item in repo.json("items", "r")}


def test_a_failed_item_is_listed_until_it_is_done(repo):
    define(repo, gate='test "$ROUTINE_LAST_COMMIT" != "$ROUTINE_COMMIT"')
    commit(repo, "note1")
    assert listing(repo) == ["note1"]
    commit(repo, "note2", "note3")
    failing = repo.write("fail-note2", "")
    assert listing(repo) == ["note2", "note3"]
    failing.unlink()
    assert listing(repo) == ["note2", "note3"]
    assert set(states(repo).values()) == {"done"}
    commit(repo, "note4")
    assert listing(repo) == ["note4"]


def test_an_item_that_was_set_aside_is_listed_again_only_after_a_retry(repo):
    define(repo)
    commit(repo, "note1", "note2")
    failing = repo.write("fail-note1", "")
    assert [listing(repo) for _ in range(4)] == [["note1", "note2"]] * 3 + [[]]
    failing.unlink()
    repo.routines("items", "r", "--retry")
    repo.trigger("r")
    assert states(repo) == {"note1": "done", "note2": "done"}


def test_an_open_item_that_is_no_longer_listed_holds_nothing_back(repo):
    define(repo, f"{NEW_COMMITS} | grep ^note | grep -vxFf closed")
    closed = repo.write("closed", "none\n")
    commit(repo, "note1", "note2")
    repo.write("fail-note1", "")
    repo.trigger("r")
    closed.write_text("note1\n")
    assert [listing(repo), listing(repo)] == [["note1", "note2"], []]


def test_redoing_an_item_passes_over_no_commit(repo):
    define(repo)
    commit(repo, "note1")
    repo.trigger("r")
    commit(repo, "note2")
    repo.routines("items", "r", "--redo", "note1")
    assert listing(repo) == ["note2"]
