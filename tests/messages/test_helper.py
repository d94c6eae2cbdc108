"""On a Mac a helper makes each request, and tells what came of it."""

import sys

import pytest

from routines_runner.errors import RoutinesError, UnreachableError
from routines_runner.messages import channels
from routines_runner.messages.failures import InDoubtError, RefusedError
from routines_runner.settings import Settings

pytestmark = pytest.mark.usefixtures("portable")


def failure_of(address):
    with pytest.raises(RoutinesError) as raised:
        channels.send(Settings(channels={"chat": address}), "chat", "news", "Zwölf.")
    return raised.value


@pytest.mark.slow
@pytest.mark.parametrize(
    ("status", "kind", "ending"),
    [(429, RefusedError, "check its address"), (504, InDoubtError, "may or may not")],
)
def test_a_failure_keeps_the_kind_that_decides_on_another_try(listener, status, kind, ending):
    listener.status = status
    error = failure_of(f"json://{listener.address}/chat")
    assert (type(error), str(error).count(ending)) == (kind, 1)
    assert [body["message"] for body in listener.at("/chat")] == ["Zwölf."]


def test_a_helper_that_dies_leaves_the_message_in_doubt(listener, program, tmp_path, monkeypatch):
    program("python", "kill -9 $$")
    monkeypatch.setattr(sys, "executable", str(tmp_path / "programs/python"))
    assert type(failure_of(f"json://{listener.address}")) is InDoubtError


def test_a_helper_that_cannot_start_leaves_the_message_owed(listener, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "gone"))
    assert type(failure_of(f"json://{listener.address}")) is UnreachableError
