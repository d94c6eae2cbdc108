"""Which `@` is broken on its way to GitHub. Here a `^` stands for the space with no width."""

import pytest

from routines_runner.system.leaving import Audience, leaving

EVERYWHERE = [
    "@^someone and @^acme/everyone.",
    "(@^a), **@^b**, _@^c_, \\@^d, cc:@^e, x/@^f",
    "> @^quoted",
    "&#64;^someone &commat;^other",
    "`@property` but @^someone",
    "an open ` and @^someone",
    "bo@example.com <b_@example.com> react@18 @ 5",
    "https://medium.com/@someone",
]
IN_MARKDOWN = [
    "```py\n@property\n```\n@^someone",
    "text\n\n    @property",
    "``a ` @property``",
    "\\`@^someone\\`",
    "`a\n\n@^someone`",
    "text\n    @^someone",
    "<div>\n`@^someone`\n</div>",
    "| a | b |\n|---|---|\n| `x | @^someone` |",
]
IN_PLAIN_TEXT = ["```\n@^someone\n```", "text\n\n    @^someone", "`\n@^someone\n`"]


@pytest.mark.parametrize(
    ("audience", "marked"),
    [
        *((Audience.MARKDOWN, marked) for marked in EVERYWHERE + IN_MARKDOWN),
        *((Audience.PLAIN, marked) for marked in EVERYWHERE + IN_PLAIN_TEXT),
    ],
)
def test_a_mention_is_broken_once_and_all_else_stays(audience, marked):
    once = leaving(marked.replace("^", ""), audience)
    assert once == leaving(once, audience) == marked.replace("^", "\u200b")
