"""A split of traffic: users go to arms by a hash of their ids, so that any server can place a newcomer."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path

import pandas as pd

from liftworks.conventions import Conventions
from liftworks.errors import InputError
from liftworks.experiments.ab.candidates import too_few_units_reason
from liftworks.experiments.ab.design import Design, counts_of, plan_of
from liftworks.experiments.ab.power import Sensitivity, VarianceModel
from liftworks.experiments.ab.split import ArmShares
from liftworks.tables.ids import id_batches
from liftworks.tables.layout import is_simulated
from liftworks.tables.sources import opened_data
from liftworks.tables.trials.ad_events import find_events, read_history


def design_traffic(
    data: Path | str,
    split: ArmShares,
    start: date,
    weeks: int,
    *,
    control: str = "",
    lift: float | None = None,
    seed: int = 0,
    headers: Mapping[str, str] = {},
    conventions: Conventions | None = None,
) -> Design:
    """`data` is a log of ad events, which also tells what the trial can detect in CTR, or a list of ids."""
    # With the start in the salt, the next trial does not inherit this one's arms and what they did to the users.
    plan, noise = plan_of(split, control, start, weeks, "ctr", salt=f"{start}-{seed}"), None
    with opened_data(data, headers, conventions or Conventions()) as (data, headers, conventions):
        if events := find_events(data, headers, conventions):
            history, days = read_history(events, headers, conventions)
            ids = history.index.to_series()
            noise = VarianceModel.of_clicks(history["clicks"].to_numpy(), history["displays"].to_numpy(), days / 7)
        else:
            batches = id_batches(data, "raw", heed_consent=False)
            ids = pd.concat([batch.text for batch in batches]).dropna().drop_duplicates()
        simulated = is_simulated(data)
    ids = ids.sort_values(ignore_index=True)
    assignment = pd.DataFrame({"unit_id": ids, "arm": plan.arms_of(ids), "start": plan.start, "end": plan.end})
    if reason := too_few_units_reason(counts := counts_of(assignment["arm"], split), "users"):
        raise InputError(f"There can be no trial: {reason}. Give more users, or a more even --split.")
    sensitivity = Sensitivity.of(noise, counts, plan.control, weeks, lift) if noise else None
    return Design(plan, "users", {"assignment": assignment}, sensitivity, simulated=simulated)
