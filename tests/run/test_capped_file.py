import tracemalloc

from routines_runner.run.capped_file import CappedFile


def fill(path, count):
    file = CappedFile(path, limit=20, tail=8)
    for n in range(count):
        file.write(b"%03d\n" % n)
    file.close()
    return file


def test_up_to_the_limit_nothing_is_cut(home):
    fill(home / "log", 5)
    assert (home / "log").read_text() == "000\n001\n002\n003\n004\n"


def test_past_the_limit_the_middle_is_cut_at_whole_lines(home):
    fill(home / "log", 100).close()
    assert (
        home / "log"
    ).read_text() == "000\n001\n002\n--- 380 bytes were cut here ---\n098\n099\n"


def test_a_later_attempt_counts_what_is_already_there(home):
    assert (fill(home / "log", 3).is_new, fill(home / "log", 3).is_new) == (True, False)
    assert (home / "log").read_text() == "000\n001\n002\n--- 4 bytes were cut here ---\n001\n002\n"


def test_memory_does_not_grow_with_the_output(home):
    file = CappedFile(home / "log", limit=20_000, tail=10_000)
    tracemalloc.start()
    for _ in range(10_000):
        file.write(b"x" * 999 + b"\n")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    file.close()
    assert peak < 500_000
