"""The users and the ads: what each party records about them, and what only the simulator knows."""

import numpy as np
import pandas as pd

TOPICS = np.array(["running", "cycling", "camping", "swimming", "skiing"])
DEVICES = {"phone": 0.2, "tablet": 0.0, "desktop": -0.3}  # each with its pull on the log odds of a click
CITIES = 300

PUBLISHER_FEATURES = ["age", "city", "device", "minutes_online"]
ADVERTISER_FEATURES = ["favourite_topic", "sessions", "spend", "days_since_visit"]
AD_FEATURES = ["topic", "ad_format"]


def draw_users(count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Users by id. The publisher's features say how readily they click, the advertiser's how keen they are on it."""
    age = np.clip(rng.normal(40, 13, count), 18, 85).round()
    popularity = 1 / np.arange(1, CITIES + 1)
    city = rng.choice(CITIES, count, p=popularity / popularity.sum())
    device = rng.choice(list(DEVICES), count, p=[0.6, 0.1, 0.3])
    minutes = rng.lognormal(3, 1, count)
    interest = rng.normal(size=count)
    taste = rng.choice(TOPICS, count)
    is_customer = rng.random(count) < 0.12 + 0.08 * np.tanh(interest)
    readiness = (
        0.35 * (np.log(minutes) - 3)
        - 0.3 * ((age - 35) / 20) ** 2
        + rng.normal(0, 0.25, CITIES)[city]
        + pd.Series(device).map(DEVICES).to_numpy()
    )
    return pd.DataFrame(
        {
            "age": np.where(rng.random(count) < 0.15, np.nan, age),
            "city": [f"city-{number + 1}" for number in city],
            "device": device,
            "minutes_online": minutes.round(1),
            "favourite_topic": np.where(rng.random(count) < 0.85, taste, rng.choice(TOPICS, count)),
            "sessions": rng.poisson(np.exp(1.5 + 0.7 * interest)),
            "spend": (is_customer * rng.lognormal(4 + 0.5 * interest, 1)).round(2),
            "days_since_visit": np.where(
                rng.random(count) < 0.1, np.nan, rng.lognormal(2.5 - 0.8 * interest, 0.5).round()
            ),
            "interest": interest,
            "taste": taste,
            "is_customer": is_customer,
            "readiness": readiness,
            "activity": rng.gamma(2, 0.5, count),
        },
        index=pd.Index([f"user{number:07d}@example.com" for number in range(1, count + 1)], name="id"),
    )


def draw_ads(count: int, rng: np.random.Generator) -> pd.DataFrame:
    ad_format = rng.choice(["banner", "video"], count)
    return pd.DataFrame(
        {
            "topic": TOPICS[np.arange(count) % len(TOPICS)],
            "ad_format": ad_format,
            "appeal": rng.normal(0, 0.25, count) + 0.3 * (ad_format == "video"),
        },
        index=pd.Index([f"ad-{number:03d}" for number in range(1, count + 1)], name="ad_id"),
    )
