"""Hashing a whole column of ids. The commonest shapes are normalised by Arrow, and the rest one by one.

`id_profiles.hasher` says what is right. The short cuts here take only cells for which they give the same.
"""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from liftworks.tables.user_ids import phones
from liftworks.tables.user_ids.id_profiles import GMAIL, Kind, Profile, hasher

_HASH = np.dtype("V32")

# Positions in a column, and the normal forms of the cells there.
_Part = tuple[NDArray[np.intp], pa.Array]


def hash_column(text: pd.Series, profile: Profile, kind: Kind, region: str) -> bytes:
    """`hasher`'s hash of every trimmed cell, end to end."""
    cells = pa.chunked_array(pa.array(text.fillna(""), pa.large_string())).combine_chunks()
    hashes, left = np.empty(len(cells), _HASH), np.ones(len(cells), bool)
    for where, normal in _plain_parts(cells, profile, kind):
        encoded = _listed(normal.cast(pa.large_binary()))
        hashes[where], left[where] = np.frombuffer(b"".join([sha256(each).digest() for each in encoded]), _HASH), False
    rest = _only((np.arange(len(cells)), cells), left)
    is_hex = np.asarray(pc.match_substring_regex(rest[1], "^[0-9a-fA-F]{64}$"))
    where, spelt = _only(rest, is_hex)
    hashes[where] = np.frombuffer(bytes.fromhex("".join(_listed(spelt))), _HASH)
    where, others = _only(rest, ~is_hex)
    hashes[where] = np.frombuffer(b"".join(map(hasher(profile, kind, region), _listed(others))), _HASH)
    return hashes.tobytes()


def _listed(cells: pa.Array) -> list[Any]:
    return cells.to_numpy(zero_copy_only=False).tolist()  # several times faster than to_pylist


def _plain_parts(cells: pa.Array, profile: Profile, kind: Kind) -> Iterator[_Part]:
    whole = np.arange(len(cells)), cells
    lengths = pc.binary_length(cells).to_numpy()
    no_hash = ~np.isin(lengths, (44, 64, 66))
    if profile == "raw":
        yield _only(whole, no_hash)
    elif kind == "email":
        yield from _addresses(whole, GMAIL[profile])
    elif kind == "phone":
        for where, numbers in _numbers(whole):
            yield where, pc.utf8_slice_codeunits(numbers, 1) if profile == "meta" else numbers
    else:
        marked = pc.or_(pc.match_substring(cells, "@"), pc.starts_with(cells, "+"))
        yield _only(whole, no_hash & ~np.asarray(marked))


def _addresses(part: _Part, gmail: tuple[str, ...]) -> Iterator[_Part]:
    where, cells = _only(part, pc.match_substring_regex(part[1], r"^\w[\w.+-]*@[\w-]+(?:\.[\w-]+)+$"))  # \w is ASCII
    part = where, pc.ascii_lower(cells)
    for domain in gmail:
        there = pc.ends_with(part[1], f"@{domain}")
        where, cells = _only(part, there)
        names = pc.utf8_slice_codeunits(cells, 0, -1 - len(domain))
        names = pc.replace_substring(pc.list_element(pc.split_pattern(names, "+", max_splits=1), 0), ".", "")
        yield where, pc.binary_join_element_wise(names, pa.scalar(domain, names.type), pa.scalar("@", names.type))
        part = _only(part, pc.invert(there))
    yield part


def _numbers(part: _Part) -> Iterator[_Part]:
    where, cells = part
    for mark in " -().":
        cells = pc.replace_substring(cells, mark, "")
    part = _only((where, cells), pc.match_substring_regex(cells, r"^\+\d{7,15}$"))
    starts = pc.unique(pc.utf8_slice_codeunits(part[1], 1, 4)).to_pylist()
    for country in filter(None, set(map(phones.country_of, starts))):
        where, cells = _only(part, pc.starts_with(part[1], f"+{country.code}"))
        national = pc.utf8_slice_codeunits(cells, 1 + len(country.code))
        plain = np.isin(pc.binary_length(national).to_numpy(), country.lengths)
        if country.prefix:
            plain &= ~np.asarray(pc.match_substring_regex(national, f"^(?:{country.prefix})"))
        yield _only((where, cells), plain)


def _only(part: _Part, mask: pa.Array | NDArray[np.bool_]) -> _Part:
    return part[0][np.asarray(mask)], part[1].filter(mask)
