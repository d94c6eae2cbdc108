"""`routines mail`: whom a reply goes to, what it says, and when it needs a person."""

import email
import email.policy
import os
from datetime import timedelta

import msgspec
import pytest

from routines_runner.errors import RoutinesError
from routines_runner.operations import mail
from routines_runner.system import clock
from routines_runner.system.leaving import Audience, leaving

PASSED = "mx.shop.test; spf=pass; dmarc=pass (p=NONE) header.from=example.com"


def message(*headers, text="When do you open?", **fields):
    fields = {"sender": "Ann <ann@example.com>", "subject": "Opening hours", "id": 1} | fields
    return "\n".join([
        f"Authentication-Results: {fields.get('results', PASSED)}",
        f"From: {fields['sender']}",
        f"Subject: {fields['subject']}",
        f"Message-ID: <{fields['id']}@example.com>",
        *headers,
        f"\n{text}\n",
    ])  # fmt: skip


@pytest.fixture
def listed(tmp_path):
    folder = tmp_path / "inbox"
    folder.mkdir()

    def listed(*texts, later=timedelta()):
        for number, text in enumerate(texts):
            (folder / str(number)).write_bytes(text.encode(errors="surrogateescape"))
        return list(mail.recent(folder, clock.now() + later, 7))

    return listed


@pytest.fixture
def reply(listed, tmp_path):
    """Returns the mail program's arguments, and the message that it gets."""

    def reply(text, accepted="", body="À neuf heures.\n.\n"):
        [item] = listed(text)
        variables = {"ROUTINE_ITEM": msgspec.json.encode(item), "ROUTINE_ACTION_ACCEPTED": accepted}
        program = ["sh", "-c", f'echo "$@" > {tmp_path}/to; cat > {tmp_path}/sent', "-"]
        assert mail.reply(program, body, variables) == 0
        sent = email.message_from_bytes((tmp_path / "sent").read_bytes(), policy=email.policy.SMTP)
        return (tmp_path / "to").read_text().split(), sent

    return reply


def test_a_reply_joins_the_thread(reply):
    _, sent = reply(message("References: <0@example.com>", subject="RE: =?utf-8?q?Caf=C3=A9?="))
    assert (sent["Subject"], sent["In-Reply-To"]) == ("RE: Café", "<1@example.com>")
    assert sent["References"] == "<0@example.com> <1@example.com>"
    assert sent.get_content() == "À neuf heures.\n.\n"


def test_a_reply_has_no_invisible_character_in_what_looks_like_a_mention(reply):
    body = "Run npm install @acme/cli\n"
    assert reply(message(), body=leaving(body, Audience.MARKDOWN))[1].get_content() == body


@pytest.mark.parametrize(("accepted", "mark"), [("", "auto-replied"), ("1", None)])
def test_a_reply_that_nobody_saw_is_marked_as_automatic(reply, accepted, mark):
    assert reply(message(), accepted)[1]["Auto-Submitted"] == mark


@pytest.mark.parametrize(
    "text",
    [
        message("Reply-To: eve@example.com", "Cc: eve@example.com"),
        message(sender='"eve@example.com" <ann@example.com>'),
        message(subject="=?utf-8?q?Hi=0ABcc:_eve@example.com?="),
        message(subject="=?utf-8?q?=3D=3Futf-8=3Fq=3FHi=3D0ABcc:=5Feve@example.com=3F=3D?="),
        message("References: =?utf-8?q?<a=0ABcc:eve@example.com>?="),
    ],
    ids=["reply-to", "name", "subject", "encoded twice", "references"],
)
def test_a_message_cannot_add_a_recipient_or_a_header(reply, text):
    arguments, sent = reply(text)
    assert (arguments, sent["To"]) == (["ann@example.com"], "ann@example.com")
    assert not {"Bcc", "Cc"} & set(sent.keys())
    assert "\n" not in sent["Subject"]


@pytest.mark.parametrize(
    "sender",
    [
        "ann@example.com, eve@example.com",
        "ann@example.com\nFrom: eve@example.com",
        "-oQ@example.com",
        '"|sh"@example.com',
        "eve%example.org@example.com",
        "<>",
        "ann@",
    ],
)
def test_there_is_no_reply_without_one_plain_address(reply, sender):
    with pytest.raises(RoutinesError, match="one plain address"):
        reply(message(sender=sender), accepted="1")


@pytest.mark.parametrize(
    "text",
    [
        message("Auto-Submitted: auto-replied"),
        message("precedence: Bulk"),
        message("Return-Path: <>"),
        message("Content-Type: multipart/report; boundary=x"),
        message("List-Id: <news.example.com>"),
        message("X-Auto-Response-Suppress: DR, OOF"),
        message(sender="MAILER-DAEMON@example.com"),
        message(sender="do-not-reply@example.com"),
    ],
    ids=range(8),
)
def test_only_a_person_answers_a_program_or_a_list(reply, text):
    with pytest.raises(RoutinesError, match="a program or a list"):
        reply(text)


@pytest.mark.parametrize(
    "results",
    [
        "mx.shop.test; dmarc=fail header.from=example.com",
        "mx.shop.test; dmarc=pass header.from=example.org",
        f"mx.shop.test; spf=none\nAuthentication-Results: forged.{PASSED}",
        'mx.shop.test; spf=pass smtp.mailfrom="; dmarc=pass header.from=example.com "@example.org',
    ],
)
def test_only_a_person_answers_a_sender_who_may_be_forged(reply, results):
    with pytest.raises(RoutinesError, match="DMARC"):
        reply(message(results=results))


def test_a_loop_with_a_program_that_passes_for_a_person_ends(listed):
    items = listed(*(message("Auto-Submitted: no", id=number) for number in range(4)))
    assert [bool(item.hold) for item in items] == [False, False, False, True]


def test_only_a_person_answers_what_has_waited_for_a_day(listed):
    assert "over a day old" in listed(message(), later=timedelta(days=2))[0].hold


def test_an_archive_that_was_only_just_saved_is_not_listed(listed):
    assert listed(message("Received: by mx.shop.test; Mon, 1 Jan 2001 10:00:00 +0000")) == []


@pytest.mark.parametrize(
    ("headers", "text"),
    [
        (["Content-Transfer-Encoding: base64"], "Q2Fmw6k="),
        (["Content-Type: text/plain; charset=latin-1"], "Caf\udce9"),
        (["Content-Type: text/plain; charset=unheard-of"], "Café"),
        (["Content-Type: text/html"], "<style>p {}</style><p>Caf&eacute;</p>"),
    ],
)
def test_the_agent_gets_the_text_decoded(listed, headers, text):
    assert listed(message(*headers, text=text))[0].text == "Café"


def test_the_list_survives_what_is_no_message(repo):
    repo.write("inbox/bytes", "").write_bytes(bytes(range(256)) * 1000)
    repo.write("inbox/odd", "").write_bytes(b"From: \xff <\xff@\xff>\nSubject: \xff\n\n\xff")
    repo.write("inbox/tmp/unfinished", message())
    os.mkfifo(repo.root / "inbox/pipe")
    lines = repo.routines("mail", "list", "inbox").out.splitlines()
    assert len(lines) == 2 and all(len(line) < 64_000 for line in lines)
