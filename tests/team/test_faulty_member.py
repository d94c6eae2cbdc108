"""A member whose check for work cannot answer leaves the team's runs to the others."""

import pytest

GH = '[ ! -e ~/"expired-$(git config routines.member)" ] || { echo "gh: HTTP 401" >&2; exit 1; }'
CHECKS = [
    {"gate": "gh issue list"},
    {"for_each": "gh issue list && echo $ROUTINE_DUE_AT"},
    {"gate": "gh issue list 2>/dev/null || exit 127", "gate_fail_open": False},
]


@pytest.fixture
def members(request, team, home, program):
    """Ann's login has expired, as one run has shown her."""
    program("gh", GH)
    ann, bob = team.of_two(command="true", **request.param)
    (home / "expired-ann").touch()
    team.advance(hours=1)
    ann.turn(), bob.turn()
    team.advance(hours=1)
    return ann, bob


@pytest.mark.slow
@pytest.mark.parametrize("members", CHECKS, indirect=True)
def test_a_member_whose_check_is_known_to_fail_claims_nothing(members):
    ann, bob = members
    assert (ann.turn(), bob.turn()) == ("skipped (gate)", "succeeded")


@pytest.mark.slow
@pytest.mark.parametrize("members", CHECKS[:1], indirect=True)
def test_it_takes_the_next_run_once_its_check_works_again(members, home):
    ann, bob = members
    (home / "expired-ann").unlink()
    assert (ann.turn(), bob.turn()) == ("succeeded", "skipped (elsewhere)")
