from textwrap import dedent

import pytest


@pytest.fixture
def save(tmp_path):
    """Write a file, from bytes or from indented text, and return its path."""

    def save(content, name="visits.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return path

    return save


@pytest.fixture
def rows():
    """Some columns of a frame as tuples, with days as text and None for anything missing."""

    def rows(frame, *names):
        frame = frame[list(names or frame.columns)]
        days = {name: frame[name].dt.strftime("%Y-%m-%d") for name in frame if frame[name].dtype.kind == "M"}
        frame = frame.assign(**days).astype(object)
        return list(frame.where(frame.notna(), None).itertuples(index=False, name=None))

    return rows


@pytest.fixture
def found():
    """The rows of a dataset's one finding that holds some words."""

    def found(dataset, words):
        (finding,) = [finding for finding in dataset.findings if words in finding.message]
        return finding.rows

    return found
