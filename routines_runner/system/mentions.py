"""Break mentions with a space that has no width, so that they read the same and ping nobody."""

import re
from collections.abc import Collection

_BREAK = "\u200b"
# Apprise makes a Slack mention even of `!here>`, and Discord finds `@everyone` inside a word.
_IN_CHAT = re.compile(
    r"@(?=everyone|here)|(?<!\w)@(?=(?:channel|all|room)\b(?![-/]))|<@(?!\u200b)|<users/(?=all>)"
    r"|!(?=(?:channel|here|everyone|group)[ \t]*(?:[|>]|&gt;)|subteam\^)",
    re.IGNORECASE,
)
# GitHub looks for mentions in the rendered text, where an entity has become a character. A mail
# address has a letter before its `@`, or a domain after it.
_ON_GITHUB = re.compile(
    r"(?<![A-Za-z0-9])(?:@|&#0*64;|&#[xX]0*40;|&commat;)"
    r"(?=[A-Za-z0-9&])(?![A-Za-z0-9-]+\.[A-Za-z0-9])"
)
_LINK = re.compile(r"(?<![^\s(])https?://[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+/[\w./~%@+=&?#:-]*", re.A)
_BACKTICKS = re.compile(r"`+")
_CODE_TOKENS = ("code_inline", "code_block", "fence")
_TAG = re.compile("\ue000(\\d+)\ue001")


def defused_for_chat(text: str) -> str:
    """Break each mention of a whole group or of an id."""
    return _IN_CHAT.sub(f"\\g<0>{_BREAK}", text)


def defused_markdown(text: str) -> str:
    """Break each mention that GitHub would not render as code."""
    if not _ON_GITHUB.search(text):
        return text
    return _defused(text, _in_markdown_code(text))


def defused_plain(text: str) -> str:
    """Break each mention in a title or a commit's message, except in code.

    There, only single backticks on one line make code.
    """
    in_code: set[int] = set()
    for line in re.finditer(r".+", text):
        ticks = list(_BACKTICKS.finditer(text, line.start(), line.end()))
        if all(tick[0] == "`" for tick in ticks):
            for opening, closing in zip(ticks[::2], ticks[1::2], strict=False):
                in_code.update(range(opening.end(), closing.start()))
    return _defused(text, in_code)


def restored(text: str) -> str:
    """Mend each mention that was broken for GitHub, for a place where none pings anybody."""
    return text.replace(f"@{_BREAK}", "@")


def _defused(text: str, in_code: Collection[int]) -> str:
    """Break each mention that is neither in a link nor at one of the positions `in_code`."""
    in_links = {place for link in _LINK.finditer(text) for place in range(*link.span())}

    def broken(mention: re.Match[str]) -> str:
        if mention.start() in in_code or mention.start() in in_links:
            return mention[0]
        return mention[0] + _BREAK

    return _ON_GITHUB.sub(broken, text)


def _in_markdown_code(text: str) -> set[int]:
    """Return where the mentions in code start. The parser keeps no positions, so each is tagged."""
    from markdown_it import MarkdownIt

    untagged = text.replace("\ue000", "\ue002")
    tagged = _ON_GITHUB.sub(lambda found: f"{found[0]}\ue000{found.start()}\ue001", untagged)
    blocks = MarkdownIt("commonmark").enable("table").parse(tagged)
    tokens = [token for block in blocks for token in block.children or [block]]
    code = "".join(token.content for token in tokens if token.type in _CODE_TOKENS)
    return set(map(int, _TAG.findall(code)))
