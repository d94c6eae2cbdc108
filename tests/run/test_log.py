from pathlib import Path


def test_a_link_in_the_place_of_a_log_gives_way_to_the_logs_copy(repo):
    repo.routine("job", command="echo Own words.")
    log = Path(repo.trigger("job")["log"])
    log.unlink()
    log.symlink_to(repo.write("private.txt", "Private words.\n"))

    shown = repo.routines("logs", "job").out
    assert "Private words." not in shown
    assert "Own words." in shown
