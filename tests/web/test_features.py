"""A request's features, against the reader of files."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from web.driving import TESTS

from liftworks.models.feddnn.halves import PublisherHalf
from liftworks.online.features import RequestEncoder

STORED = TESTS / "feddnn" / "stored"
WORDS = ["", "17", "NA", "Z\u00fcrich", "a 2.0", "phone", "true"]
AGES = [None, 41, 41.5, -1e9, "41", " 41.0 ", "41.125", "-3", "4.1e1", "n/a", True]
DEVICES = [*WORDS, None, " phone\u200b", "Phone", "NULL", "nan", "n/a", "TRUE", True, 17, 17.0, "17.00", "Zu\u0308rich"]


@pytest.fixture(scope="module")
def encoder():
    stored = PublisherHalf.load(STORED / "publisher-1").encoder
    categories = [replace(each, words=WORDS) if each.name == "device" else each for each in stored.categories]
    return replace(stored, categories=categories)


@pytest.mark.parametrize(("name", "values"), [("age", AGES), ("device", DEVICES)])
def test_features_are_encoded_as_a_files_would_be(encoder, name, values):
    usual = pd.read_csv(STORED / "publisher.csv").iloc[0].to_dict()
    ads = [usual | {name: value} for value in values]
    rows, missing = RequestEncoder(encoder).encode([{key.upper(): value for key, value in ad.items()} for ad in ads])
    as_saved = pd.DataFrame([{key: None if value is None else str(value) for key, value in ad.items()} for ad in ads])
    np.testing.assert_array_equal(rows, encoder.encode(as_saved.astype("str")))
    assert len(np.unique(rows, axis=0)) > 5
    assert not missing
