"""A failure's summary is a sentence, and not the JSON that the service sent."""

import pytest

from routines_runner.engines.service_errors import in_words


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ('{"error": {"message": "Too long.", "type": "invalid_request_error"}}', "Too long."),
        ('status 400: {"detail": "No such model"}, url: x', "status 400: No such model, url: x"),
        ('{\n "type": "error",\n "error": "Busy"\n}', "Busy"),
    ],
)
def test_the_sentence_takes_the_place_of_its_json(message, words):
    assert in_words(message) == words


@pytest.mark.parametrize("message", ["Bad request", "a {b", '{"code": 7}', '{"message": 7}'])
def test_a_message_that_holds_no_such_json_stays_whole(message):
    assert in_words(message) == message
