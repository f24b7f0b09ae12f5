"""The flows behind `liftworks campaigns train`."""

from typing import TYPE_CHECKING

from liftworks.flows.campaigns.settings import TrainSettings, TuneSettings
from liftworks.flows.definition import settings_flow
from liftworks.tables import Conventions
from liftworks.tasks.reporting import Outcome, say
from liftworks.tasks.workspace import workspace

if TYPE_CHECKING:
    from liftworks.registry.versions import ModelVersion
    from liftworks.tasks.campaigns.data import Prepared


@settings_flow("train", TrainSettings)
def train(settings: TrainSettings) -> Outcome:
    """Train DMCNet, compare it with boosted trees, and register it as its name's champion."""
    return _train(settings, trials=0)


@settings_flow("tune", TuneSettings)
def tune(settings: TuneSettings) -> Outcome:
    """Search DMCNet's hyperparameters with Optuna, then train the winner and register it as its name's champion."""
    return _train(settings, settings.trials)


def model_of(prepared: "Prepared", seed: int) -> "ModelVersion":
    """A model trained on exactly this data, so that neither a stale one nor another data set's answers by accident."""
    from liftworks.registry import versions
    from liftworks.tasks.campaigns import model_selection

    if found := model_selection.model_of_this_data(prepared.open(), seed):
        if found.tags["fingerprint"] != prepared.open().fingerprint:
            say(f"The model of this data was rolled back, so {found.name} version {found.number} answers.")
        return found
    from liftworks.tasks.campaigns.training import default_config, train_model

    say("No model was trained on exactly this data and seed, so one is trained now.")
    # Under a name of its own: a champion that users chose is replaced only by train, or through the gate.
    config = default_config(prepared, seed=seed)
    trained = train_model(prepared, model_selection.name_for(prepared, "auto"), config)
    versions.promote(trained.version)
    for line in trained.lines:
        say(line)
    return trained.version


def _train(settings: TrainSettings, trials: int) -> Outcome:
    model = settings.model
    from liftworks.tasks.campaigns.data import describe, prepare_data
    from liftworks.tasks.campaigns.sellers import apply_adoptions

    with workspace() as scratch:
        prepared = apply_adoptions(
            prepare_data(settings.data, settings.columns or [], scratch, settings.part(Conventions))
        )
        from liftworks.registry import dmcnet, versions

        if model:
            dmcnet.champion_if_any(model)
            versions.check_can_replace_champion(model, prepared.open().simulated)
        from liftworks.tasks.campaigns import model_selection, training

        config = training.default_config(prepared, settings.variant, settings.seed)
        name, lines = (
            model or model_selection.name_for(prepared, "dmcnet"),
            [describe(prepared.open()), *prepared.adoptions],
        )
        if trials:
            from liftworks.tasks.campaigns import tuning

            config, line = tuning.tune(prepared, name, config, trials)
            lines.append(line)
        trained = training.train_model(prepared, name, config, {"trials": trials} if trials else None)
    versions.promote(trained.version)
    return Outcome([*lines, *trained.lines, f"It is now models:/{name}@champion."], [], name, trained.version.number)
