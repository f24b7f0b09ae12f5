import numpy as np
import pytest

from liftworks.errors import PeerError
from liftworks.privacy.messages import Message
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Receive, Send, play, play_together


def asking():
    yield Send(ADVERTISER, Message("question", {"number": 20}))
    return (yield Receive(ADVERTISER, "answer")).integer("number", 0, 100)


def doubling():
    number = (yield Receive(PUBLISHER, "question")).integer("number", 0, 100)
    yield Send(PUBLISHER, Message("answer", {"number": 2 * number}))


class Scripted:
    def __init__(self, reply):
        self.reply, self.sent = reply, []

    def send(self, message):
        self.sent.append(message.kind)

    def receive(self):
        return self.reply


def test_roles_play_together_in_either_order_and_can_be_overheard():
    heard = []
    results = play_together({ADVERTISER: doubling(), PUBLISHER: asking()}, lambda who, sent: heard.append(who))
    assert results == play_together({PUBLISHER: asking(), ADVERTISER: doubling()}) == {PUBLISHER: 40, ADVERTISER: None}
    assert heard == [PUBLISHER, ADVERTISER]


def test_a_role_plays_over_a_link():
    link = Scripted(Message("answer", {"number": 7}))
    assert play(asking(), {ADVERTISER: link}) == 7
    assert link.sent == ["question"]


def test_a_message_out_of_turn_ends_the_role():
    role = asking()
    with pytest.raises(PeerError, match="sent a 'joke' message where 'answer' was due"):
        play(role, {ADVERTISER: Scripted(Message("joke"))})
    assert role.gi_frame is None  # closed, so that its threads and files are freed


def test_waiting_for_nobody_is_an_error_and_not_a_hang():
    with pytest.raises(PeerError, match="nobody sends"):
        play_together({ADVERTISER: doubling()})


@pytest.mark.parametrize(
    ("read", "good", "bad"),
    [
        (lambda message: message.flag("x"), True, [1, "secret"]),
        (lambda message: message.integer("x", 0, 9), 9, [10, -1, True, 1.0, "secret"]),
        (lambda message: message.number("x"), 0.5, [float("nan"), float("inf"), "secret"]),
        (lambda message: message.text("x"), "a", [b"secret"]),
        (lambda message: message.blob("x", 2), b"ab", [b"secret", "ab"]),
        (lambda message: message.array("x", float, None, 2), np.ones((3, 2)), [np.ones(2), np.ones((3, 2), int), b""]),
    ],
)
def test_accessors_check_a_field_and_never_show_it(read, good, bad):
    assert read(Message("kind", {"x": good})) is good
    for fields in [{}, *({"x": value} for value in bad)]:
        with pytest.raises(PeerError, match="malformed 'kind' message: its 'x'") as error:
            read(Message("kind", fields))
        assert "secret" not in f"{error.value} {Message('kind', fields)}"
