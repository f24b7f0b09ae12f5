"""Further lists against the set-up of one `kkrt` match."""

import numpy as np
import pytest
from privacy.matches import recorded, users

from liftworks.privacy.aes import Aes
from liftworks.privacy.psi import IdSet, kkrt, parameters, rematch, tags
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, play_together

OWN = range(600)


@pytest.fixture(scope="module")
def again():
    """Matches a list, and returns the matched digests and the messages."""
    own, ours, theirs = IdSet.of(users(OWN)), {}, {}

    def match(other):
        results, record = recorded(
            {
                PUBLISHER: rematch.publisher(own, ours.get),
                ADVERTISER: rematch.advertiser(IdSet.of(users(other)), theirs.get),
            }
        )
        return sorted(results[PUBLISHER][:].tolist()), record

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parameters, "BUCKET_IDS", 64)  # more buckets than the window
        first = kkrt.advertiser(IdSet.of(users(range(590, 610))), keep=theirs.__setitem__)
        play_together({PUBLISHER: kkrt.publisher(own, keep=ours.__setitem__), ADVERTISER: first})
        yield match


@pytest.mark.parametrize("other", [[7], range(590, 610), range(-100, 0), range(300, 900), OWN])
def test_the_result_is_the_plain_intersection(again, other):
    assert again(other)[0] == sorted(users({*OWN} & {*other}).tolist())


def test_the_advertiser_hears_only_the_size_and_the_lengths_follow_from_the_sizes(again):
    shared, apart = (again(other)[1] for other in (range(50), range(-50, 0)))
    assert [each.fields for sender, _, each in shared if sender == PUBLISHER and each.fields] == [{"ids": 600}]
    assert len({each.fields["tags"].shape for *_, each in shared + apart if each.kind == "rematch.tags"}) == 1


def test_an_unmatched_id_cannot_be_recognised_from_one_list_to_the_next(again, monkeypatch):
    monkeypatch.setattr(rematch, "_tag_bytes", lambda plan: 16)  # whole blocks, which the publisher could decrypt
    seen = []
    for _ in range(2):
        messages = [message for *_, message in again(range(-100, 0))[1]]
        (key,) = (each.fields["key"] for each in messages if each.kind == "rematch.key")
        sent = tags.from_bytes(np.concatenate([each.fields["tags"] for each in messages if "tags" in each.fields]))
        seen.append({*sent.tolist(), *Aes(key).decrypt(sent).tolist()})
    assert len(seen[0]) > 600
    assert not seen[0] & seen[1]
