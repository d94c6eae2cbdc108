"""A run on a worker only asks. The owner's machine acts, and keeps the secret."""

import pytest

from tests.actions.desk import PASSWORD, Desk, block
from tests.support.waiting import eventually

pytestmark = pytest.mark.exhaustive


def test_a_workers_request_is_done_once_here_and_it_never_gets_the_secret(fleet, repo, home):
    desk = Desk(repo, fleet.folder)
    desk.set_password()
    desk.will_say(block())
    done = fleet.folder / "done"
    sends = f'echo "$HOME $SMTP_PASSWORD" >> {done}'
    mail = desk.mail(run=sends, secrets="SMTP_PASSWORD", send="auto")
    fleet.add_worker("one")
    fleet.routine("job", command=f"env > ~/seen; {desk.says}", actions=mail)
    fleet.assemble()
    runs = [repo.trigger("job") for _ in range(2)]
    eventually(done.exists)
    assert done.read_text() == f"{home} {PASSWORD}\n"
    assert desk.entries() == []
    assert "ROUTINE_ACTION_KEYS=done: mail k1" in (fleet.home("one") / "seen").read_text()
    carried = b"".join(fleet.server.payloads_of(run) for run in runs)
    kept = b"".join(file.read_bytes() for file in fleet.home("one").rglob("*") if file.is_file())
    assert b"SMTP_PASSWORD" in carried
    assert PASSWORD.encode() not in carried + kept
