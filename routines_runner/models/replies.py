"""What is said back to a run, and who says it."""

from enum import StrEnum

from msgspec import Struct

MOST_IN_A_ROW = 3
STOPPED = f"It has stopped following up, after {MOST_IN_A_ROW} runs with no word from a person."


class Speaker(StrEnum):
    OWNER = "owner"  # in their own terminal or browser
    AGENT = "agent"  # on the owner's behalf, or so it says
    PULL_REQUEST = "pull-request"  # its reviewers and its checks


class ReviewThread(Struct, frozen=True):
    """A place on a pull request where something new was said."""

    id: int | None  # that of its first comment, or None for the foot of the page
    context: str  # its lines and its earlier comments, which anyone may have written


class News(Struct, frozen=True):
    """What is new on a pull request."""

    keys: tuple[str, ...] = ()  # of all that was looked at, and need not be again
    text: str = ""
    logs: str | None = None
    threads: tuple[ReviewThread, ...] = ()

    @property
    def size(self) -> int:
        return len(self.text) + sum(len(thread.context) for thread in self.threads)


class Reply(Struct, frozen=True, omit_defaults=True):
    to: str  # a run's id
    speaker: Speaker
    text: str
    check_logs: str | None = None
    pull_request: str | None = None  # of the proposal that was pending
    worker: str | None = None  # which has the session
    engine: str | None = None  # whose session it is
    news: tuple[str, ...] = ()  # the keys of the comments and failed commits that it is about
    threads: tuple[ReviewThread, ...] = ()

    @property
    def only_thread(self) -> int | None:
        """The thread in which all of it was said, if there is one."""
        if len(self.threads) != 1 or self.check_logs:
            return None
        return self.threads[0].id

    @property
    def context(self) -> str:
        """What came before its comments, under a heading for each thread."""
        parts = []
        for thread in self.threads:
            heading = f"Thread {thread.id}" if thread.id else "The conversation"
            if thread.context:
                parts.append(f"## {heading}\n{thread.context}")
        return "\n\n".join(parts)


class Turn(Struct, frozen=True):
    """An earlier run of a thread."""

    reply: Reply | None
    answer: str
    failure: str | None = None
    had_session: bool = False  # so its agent was told the reply
    is_done: bool = False  # it neither failed, nor asked, nor only explained


class FollowUps(Struct, frozen=True):
    """What has been done about one pull request."""

    proposal: str
    handled: tuple[str, ...] = ()  # the keys of comments and of failed commits
    in_a_row: int = 0  # follow-ups since a person's last word
    stopped: bool = False
    auto_merge_due: bool = False  # it was opened as a draft, which GitHub does not merge
    trouble: str | None = None  # why the last look at it failed
