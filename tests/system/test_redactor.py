import json
from base64 import b64encode

import pytest

from routines_runner.system.redactor import Redactor


@pytest.mark.parametrize(
    ("secrets", "text", "shown"),
    [
        (["hunter2"], "a hunter2 b hunter2", "a [redacted] b [redacted]"),
        (["line one\nline two"], "> line two", "> [redacted]"),
        (['pä"ss\\'], json.dumps(['pä"ss\\']), '["[redacted]"]'),
        (["abcdef", "defghi", "bcde"], "(abcdefghi)", "([redacted])"),
        (["hunter2", "dact"], "hunter2", "[redacted]"),
        (["p@ss/word:12"], "db://me:p%40ss%2Fword%3A12@host", "db://me:[redacted]@host"),
        (["p@ss/word:12"], b64encode(b"me:p@ss/word:12").decode(), "bWU6[redacted]"),
        (["p@ss/word:12"], b64encode(b"I:p@ss/word:12").decode(), "STpw[redacted]MTI="),
        (["1", ""], "1 of 1", "1 of 1"),
    ],
)
def test_a_secret_is_redacted_in_each_of_its_forms(secrets, text, shown):
    assert Redactor(secrets)(text) == shown
