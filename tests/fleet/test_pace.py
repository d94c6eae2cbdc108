from routines_runner.fleet.heartbeat import attempt_pace, log_delay, worker_pace


def beats(pace, seconds, details, delay=lambda age: 0):
    """The seconds at which a heartbeat is sent."""
    sent = []
    for now in range(1, seconds + 1):
        if pace.is_due(details(now), now, delay(now)):
            pace.arrived(details(now), now)
            sent.append(now)
    return sent


def test_a_worker_beats_twice_a_minute_and_at_once_when_it_changes():
    sent = beats(worker_pace(60), 90, lambda now: b"busy" if now >= 40 else b"idle")
    assert sent == [1, 31, 40, 70]


def test_a_silent_attempt_beats_well_within_its_lease():
    assert beats(attempt_pace(lease=48), 30, lambda now: b"log", log_delay) == [1, 13, 25]
    assert beats(attempt_pace(lease=8), 6, lambda now: b"log", log_delay) == [1, 3, 5]


def test_a_loud_attempt_beats_often_only_at_its_start():
    sent = beats(attempt_pace(lease=48), 300, lambda now: b"%d" % now, log_delay)
    assert (sent[:5], sent[-1] - sent[-2], len(sent)) == ([1, 2, 3, 4, 5], 5, 66)


def test_a_beat_that_did_not_arrive_stays_due():
    pace = attempt_pace(lease=48)
    pace.arrived(b"log", 0)
    assert [pace.is_due(b"log", now) for now in (11, 12, 13)] == [False, True, True]
