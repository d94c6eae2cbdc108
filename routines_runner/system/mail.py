"""Read a saved message, and write the reply to it. A stranger may have chosen every byte."""

import email
import email.policy
import html
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.header import Header
from email.message import EmailMessage
from email.mime.text import MIMEText
from email.utils import parsedate_to_datetime

from msgspec import Struct

from routines_runner.errors import RoutinesError
from routines_runner.system.text import abridged, clean, hashed, one_line

_TEXT_BYTES = 8000
_MOST_REFERENCES = 10
# Narrower than the standard, so that no program takes it for an option, a file, a pipe or a route.
_ADDRESS = re.compile(r"\w[\w.+'=-]{0,63}@[A-Za-z0-9.-]{1,253}", re.ASCII)
_MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,250}>")
_MARKUP = re.compile(r"<(?:style|script)[^<>]*>[^<]*|<[^<>]*>", re.IGNORECASE)
_A_PROGRAM = re.compile(
    r"(mailer-daemon|postmaster|owner-.*|.*-(request|owner)|.*(no.?t?.?reply|bounce).*)@",
    re.IGNORECASE,
)
# Headers that auto-replies, bounces and lists have, each with the values that give them away.
_SIGNS_OF_A_PROGRAM = {
    "Auto-Submitted": r"(?!no\b)",
    "Precedence": r"bulk|list|junk|auto",
    "Return-Path": r"<\s*>",
    "Content-Type": r"multipart/report",
    "List-Id": "",
    "List-Unsubscribe": "",
    "X-Auto-Response-Suppress": r".*\b(all|autoreply|oof)\b",
    "X-Autoreply": "",
    "X-Autorespond": "",
}
_QUOTE_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\])*"|\([^()"]*\)')


class Mail(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A message as a run's item."""

    id: str  # stays the same when the file is moved
    sender: str = ""  # empty unless it has exactly one plain address
    subject: str = ""
    text: str = ""
    message_id: str = ""
    references: str = ""
    hold: str = ""  # why only a person may send a reply


def read(data: bytes) -> tuple[Mail, datetime | None]:
    """Return the message, and when the last server took it, if that says so."""
    try:
        message = email.message_from_bytes(data, policy=email.policy.default)
        return _mail_in(message), _arrival(message)
    except Exception:  # the parser raises all sorts, and one message must not hold up the others
        raw = data.decode(errors="replace")
        return Mail(id=_id_for(raw), text=abridged(clean(raw), _TEXT_BYTES)), None


def reply_to(mail: Mail, text: str, *, is_automatic: bool) -> bytes:
    """Return the reply, for the sender alone. The mail program adds who it is from."""
    if not _ADDRESS.fullmatch(mail.sender):
        raise RoutinesError("the message does not have one plain address in `From`; reply by hand")
    reply = MIMEText(text, "plain", "utf-8")
    reply["To"] = mail.sender
    reply["Subject"] = _subject_of_reply(mail.subject)
    if parent := _MESSAGE_ID.search(mail.message_id):
        reply["In-Reply-To"] = parent[0]
        reply["References"] = "\n ".join([*_MESSAGE_ID.findall(mail.references), parent[0]])
    if is_automatic:  # so that other programs do not answer it
        reply["Auto-Submitted"] = "auto-replied"
        reply["X-Auto-Response-Suppress"] = "All"
    return reply.as_bytes()


def _subject_of_reply(subject: str) -> str:
    subject = one_line(subject)
    if not subject.lower().startswith("re:"):
        subject = f"Re: {subject}"
    if subject.isascii() and "=?" not in subject:  # which a reader would decode, even to a new line
        return subject
    return Header(subject, "utf-8").encode()


def _mail_in(message: EmailMessage) -> Mail:
    sender = _sender(message)
    text = _text(message)
    subject = one_line(message.get("Subject", ""))
    message_id = "".join(_ids_in(message, "Message-ID")[:1])
    return Mail(
        id=_id_for(f"{sender} {message_id or [_raw(message, 'Date'), subject, text]}"),
        sender=sender,
        subject=subject,
        text=text,
        message_id=message_id,
        references=" ".join(_ids_in(message, "References")[-_MOST_REFERENCES:]),
        hold=next(_reasons_to_hold(message, sender), ""),
    )


def _id_for(identity: str) -> str:
    return f"mail-{hashed(identity)[:16]}"


def _raw(message: EmailMessage, name: str) -> list[str]:
    """Return each header of that name, from the top, on one line and not decoded."""
    values = (value for key, value in message.raw_items() if key.lower() == name.lower())
    return [" ".join(value.split()) for value in values]


def _ids_in(message: EmailMessage, name: str) -> list[str]:
    return _MESSAGE_ID.findall(" ".join(_raw(message, name)))


def _sender(message: EmailMessage) -> str:
    """Go by `From` alone, since nobody checks that a `Reply-To` is the sender's own."""
    headers = message.get_all("From", [])
    found = " ".join(address.addr_spec for header in headers for address in header.addresses)
    return found if _ADDRESS.fullmatch(found) else ""


def _text(message: EmailMessage) -> str:
    body = message.get_body(("plain", "html"))
    if body is None:
        return ""
    data = body.get_payload(decode=True)
    assert isinstance(data, bytes)
    try:
        text = data.decode(body.get_content_charset("utf-8"), errors="replace")
    except LookupError:
        text = data.decode(errors="replace")
    if body.get_content_subtype() == "html":
        text = " ".join(html.unescape(_MARKUP.sub(" ", text)).split())
    return abridged(clean(text).strip(), _TEXT_BYTES)


def _arrival(message: EmailMessage) -> datetime | None:
    for received in _raw(message, "Received")[:1]:
        with suppress(ValueError):
            time = parsedate_to_datetime(received.rpartition(";")[2])
            return time.replace(tzinfo=time.tzinfo or UTC)
    return None


def _reasons_to_hold(message: EmailMessage, sender: str) -> Iterator[str]:
    for name, sign in _SIGNS_OF_A_PROGRAM.items():
        if any(re.match(sign, value, re.IGNORECASE) for value in _raw(message, name)):
            yield f"its `{name}` shows that a program or a list sent it"
    if _A_PROGRAM.match(sender):
        yield "its address is that of a program or a list"
    if not _has_passed_dmarc(message, sender.partition("@")[2]):
        yield "your mail server has not confirmed its sender with DMARC"


def _has_passed_dmarc(message: EmailMessage, domain: str) -> bool:
    """Believe only the server that wrote the top header. It removes any forged in its name."""
    headers = _raw(message, "Authentication-Results")
    results = [_QUOTE_OR_COMMENT.sub("", header[:2000]).lower().split(";") for header in headers]
    for server, *verdicts in results:
        for words in map(str.split, verdicts):
            is_a_pass = words[:1] == ["dmarc=pass"] and f"header.from={domain.lower()}" in words
            if is_a_pass and server == results[0][0]:
                return True
    return False
