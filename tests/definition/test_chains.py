import pytest

from routines_runner.definition.chains import chain_fault
from routines_runner.models.routine import After, Ending


@pytest.mark.parametrize(
    ("chains", "fault"),
    [
        ({"a": [After("b")], "b": [After("c")], "c": [After("A")]}, "round: a → c → b → a"),
        ({"a": [After("a")]}, "round: a → a"),
        ({"a": [After("*")], "b": [After("a")]}, "round: a → b → a"),
        ({"a": [After("buidl")], "build": []}, "did you mean 'build'?"),
    ],
)
def test_after_cannot_go_round_or_name_nothing(chains, fault):
    assert fault in chain_fault("a", chains)


@pytest.mark.parametrize(
    "chains",
    [
        {"a": [After("b"), After("c")], "b": [After("c")], "c": []},
        {"a": [After("*")], "b": []},
        {"a": [After("*", Ending.DISABLED)], "b": [After("a")]},
        {"a": [After("b")], "b": [After("c")], "c": [After("b")]},
    ],
)
def test_a_routine_on_no_cycle_has_no_fault(chains):
    assert chain_fault("a", chains) is None
