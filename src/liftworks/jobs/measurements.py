"""Measuring conversions from Python, with no Prefect and no MLflow. Both functions return the trial's evaluation.

`reports.trial_files.write_evaluation` writes it as files.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from liftworks import environment
from liftworks.conventions import Conventions
from liftworks.errors import InputError
from liftworks.experiments.ab.evaluation import Evaluation
from liftworks.jobs.measure.plan import CONVERSIONS, EVENTS, NON_TARGETING, Measure, TrialOptions
from liftworks.jobs.measure.publisher import EVALUATION
from liftworks.jobs.party import Party
from liftworks.jobs.plans import check_name
from liftworks.jobs.runtime.client import start
from liftworks.jobs.runtime.local import local_parties
from liftworks.jobs.runtime.scratch import scratch_folder
from liftworks.jobs.runtime.supervision import Listener
from liftworks.privacy.roles import ADVERTISER, PUBLISHER
from liftworks.tables.layout import survey
from liftworks.tables.market import schemas
from liftworks.tables.sheets.headers import parse_mapping
from liftworks.tables.trials import ad_events, conversions
from liftworks.tables.user_ids.phones import check_region


def measure_files(
    events: Path,
    converted: Path,
    non_targeting: Path | None = None,
    *,
    listener: Listener | None = None,
    **choices: Any,
) -> tuple[Evaluation, list[str]]:
    """Between local parties. Also returns the advertiser's own notes on its file, which are not private.

    `choices` are the fields of `MeasureOptions` and `TrialOptions`. Whoever holds both files needs no protection from
    their own runs, so these share no budget.
    """
    theirs = {name: Path(path) for name, path in [(CONVERSIONS, converted), (NON_TARGETING, non_targeting)] if path}
    plan, options = _checked({EVENTS: EVENTS, **{name: name for name in theirs}, **choices})
    files = {PUBLISHER: {EVENTS: _log_in(Path(events))}, ADVERTISER: theirs}
    with scratch_folder(environment.home()) as folder, local_parties(plan, files, options) as parties:
        sides = parties.run(plan, out=folder, options=options, listener=listener)
    return EVALUATION.validate_python(sides[PUBLISHER].result), sides[ADVERTISER].result["notes"]


def measure_tables(
    party: Party, peer: str, *, contract: str = "", listener: Listener | None = None, **choices: Any
) -> Evaluation:
    """As the publisher `party`. `choices` name the tables too, as `events`, `conversions` and `non_targeting`."""
    if party.card.role != PUBLISHER:
        raise InputError(f"A measurement is started by the publisher, and this is {party.card.member}.")
    for table in filter(None, map(choices.get, Measure.inputs)):
        check_name(table, "a table: with --peer, tables go by the names under which they are registered")
    plan, options = _checked(choices)
    side = start(party, plan, [peer], contract=contract, options=options, listener=listener)
    return EVALUATION.validate_python(side.result)


def _checked(choices: Mapping[str, Any]) -> tuple[Measure, dict[str, Any]]:
    """The settings that the parties agree on, and the publisher's own."""
    own = {name: value for name, value in choices.items() if name in TrialOptions.model_fields}
    agreed = {name: value for name, value in choices.items() if name not in own}
    check_region(region := agreed.get("region", "").strip().upper())
    plan, options = Measure.checked(**agreed | {"region": region}), TrialOptions.checked(**own)
    Conventions(time_zone=plan.time_zone, encoding=options.encoding, answers=options.answers)
    schemas.check_names(parse_mapping(options.columns), [ad_events.EVENTS, conversions.CONVERSIONS, schemas.VISITS])
    return plan, dict(options)


def _log_in(events: Path) -> Path:
    """The app exports its log as a folder."""
    if not events.is_dir():
        return events
    if len(files := survey(events)[0].get("events", [])) != 1:
        raise InputError(f"{events} must hold one file of ad events, such as events.csv. Give the file itself.")
    return files[0]
