"""What is particular to Codex."""

from datetime import UTC, datetime

import pytest

from routines_runner.engines.codex import reset_time
from tests.engines.helpers import run_with


def test_codex_is_given_the_effort(repo, codex):
    run_with(repo, "say Hello.", engine="codex", effort="xhigh")
    assert codex.requests[-1]["body"]["reasoning"]["effort"] == "xhigh"


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("at 9:04 PM.", datetime(2027, 1, 5, 21, 5, tzinfo=UTC)),
        ("at Feb 2nd, 2027 12:59 AM.", datetime(2027, 2, 2, 1, 0, tzinfo=UTC)),
        ("later.", None),
    ],
)
def test_the_time_at_which_a_codex_limit_resets_is_read(when, expected):
    assert reset_time(f"Try again {when}", datetime(2027, 1, 5, 20)) == expected
