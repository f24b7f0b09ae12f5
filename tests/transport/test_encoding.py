import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from liftworks.errors import PeerError
from liftworks.privacy.messages import MAX_BYTES, Message
from liftworks.transport.encoding import decode, encode

DTYPES = ["?", "u1", "i1", "u2", "i4", "u8", "i8", "f2", "f4", "f8", "S16"]
words = st.text(max_size=12)
values = st.one_of(
    st.booleans(),
    st.integers(-(2**2100), 2**2100),
    st.floats(allow_nan=False),
    st.text(),
    st.binary(),
    arrays.arrays(st.sampled_from(DTYPES), arrays.array_shapes(min_dims=0, min_side=0, max_side=3)),
)
messages = st.builds(Message, words, st.dictionaries(words, values, max_size=4))

SAMPLE = Message("k", {"a": True, "b": -2, "c": 0.5, "d": "é", "e": b"\0", "f": np.array([[1, 2]], np.uint16)})
VERSION_1 = bytes.fromhex(
    "01 016b 0600  0161 3f 01  0162 69 01000000 fe  0163 66 000000000000e03f  0164 74 02000000 c3a9"
    "0165 62 01000000 00  0166 61 033c7532 02 01000000 02000000 000000 01000200"
)


@settings(max_examples=60)
@given(messages)
def test_a_message_comes_back_as_it_went(message):
    back = decode(encode(message))
    assert (back.kind, list(back.fields)) == (message.kind, list(message.fields))
    for sent, came in zip(message.fields.values(), back.fields.values(), strict=True):
        assert type(came) is type(sent)
        if isinstance(sent, np.ndarray):
            assert (came.dtype, came.shape, came.tobytes()) == (sent.dtype, sent.shape, sent.tobytes())
            assert came.flags.aligned
        else:
            assert came == sent


def test_version_1_is_written_as_the_module_describes_it():
    assert encode(SAMPLE) == VERSION_1
    assert decode(VERSION_1).array("f", np.uint16, 1, 2).tolist() == [[1, 2]]


def test_arrays_that_are_not_contiguous_keep_their_order():
    turned = np.arange(12).reshape(3, 4).T[::2]
    assert np.array_equal(decode(encode(Message("m", {"x": turned}))).fields["x"], turned)


def test_every_truncation_is_refused():
    for length in range(len(VERSION_1)):
        with pytest.raises(PeerError, match="ends early"):
            decode(VERSION_1[:length])


def test_every_change_of_one_byte_is_decoded_or_refused():
    refused = 0
    for position in range(len(VERSION_1)):
        for byte in range(256):
            try:
                decode(VERSION_1[:position] + bytes([byte]) + VERSION_1[position + 1 :])
            except PeerError:
                refused += 1
    assert refused > 128 * len(VERSION_1)


@settings(max_examples=100)
@given(messages, st.integers(0, 200), st.integers(0, 8), st.binary(max_size=8))
def test_spliced_messages_raise_nothing_but_peer_errors(message, at, cut, insert):
    data = encode(message)
    at %= len(data)
    with suppress(PeerError):
        assert isinstance(decode(data[:at] + insert + data[at + cut :]), Message)


def array_field(dtype, *shape, items=b""):
    head = (
        b"\x01\x01m\x01\x00\x01xa" + bytes([len(dtype)]) + dtype + struct.pack(f"<B{len(shape)}I", len(shape), *shape)
    )
    return head + bytes(-len(head) % 16) + items


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"\x02" + VERSION_1[1:], "version 2, and this side of version 1"),
        (VERSION_1 + b"\0", "bytes follow"),
        (b"\x01\x01m\x02\x00" + b"\x01x?\x01" * 2, "repeats a field"),
        (array_field(b"|O", 1, items=bytes(8)), "no known type"),
        (array_field(b"<f8", 2**32 - 1, 2**32 - 1), "too large"),
        (array_field(b"<f8", 0, 2**32 - 1, 2**32 - 1, 2**32 - 1), "too large"),
        (array_field(b"|b1", 1, items=b"\x02"), "flags"),
    ],
)
def test_what_is_wrong_is_named(data, complaint):
    with pytest.raises(PeerError, match=complaint):
        decode(data)


@pytest.mark.parametrize("value", [None, [1], np.array([object()]), np.array(["text"]), "oversized"])
def test_what_no_peer_would_accept_is_not_encoded(value):
    with pytest.raises(ValueError, match=r"cannot hold|the limit is"):
        encode(Message("m", {"x": bytes(MAX_BYTES) if isinstance(value, str) else value}))
