"""Tasks that train DMCNet. Each training is an MLflow run."""

import io
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import lru_cache

from prefect import runtime, task
from prefect.cache_policies import NO_CACHE

from liftworks.models.dmcnet.config import DMCNetConfig, Variant
from liftworks.models.dmcnet.logs import kind_of
from liftworks.models.dmcnet.training import TimeSplit, finish, fit
from liftworks.models.dmcnet.validation import Predictions, compare_with_trees
from liftworks.registry import dmcnet
from liftworks.registry.tracking import Run, run_url, start_run
from liftworks.registry.versions import ModelVersion
from liftworks.reports.plots import calibration_plot
from liftworks.tasks import reporting
from liftworks.tasks.campaigns.data import Prepared

METRIC_PREFIXES = {"DMCNet": "", "Boosted trees": "baseline_"}


@dataclass(frozen=True)
class RegisteredDMCNet:
    version: ModelVersion
    lines: list[str]


@lru_cache(maxsize=1)
def split_of(prepared: Prepared) -> TimeSplit:
    return TimeSplit.of(prepared.open())


def default_config(prepared: Prepared, variant: Variant = "auto", seed: int = 0) -> DMCNetConfig:
    return split_of(prepared).config(variant, seed)


def run_labels(prepared: Prepared, name: str) -> dict[str, object]:
    """The tags that every run of a training carries."""
    simulated = prepared.open().simulated
    return {"model": name, "data": prepared.source, "simulated": simulated, "prefect.flow_run": runtime.flow_run.id}


@task(name="Train DMCNet", cache_policy=NO_CACHE)
def train_model(
    prepared: Prepared, name: str, config: DMCNetConfig, tags: Mapping[str, object] | None = None
) -> RegisteredDMCNet:
    """Train, validate and register the next version of `name`. Promoting it is the flow's decision."""
    started, dataset, split = time.monotonic(), prepared.open(), split_of(prepared)
    data = {
        "data_fingerprint": dataset.fingerprint,
        "log": kind_of(dataset),
        "rows": len(dataset.log),
        "shops": len(dataset.shop_ids),
        "last_day": f"{dataset.last_day:%Y-%m-%d}",
        "validated_after": f"{split.last_training_day:%Y-%m-%d}",
    }
    title = reporting.labelled(f"{name}: {config.variant} to {data['last_day']}", dataset.simulated)
    labels = run_labels(prepared, name) | dict(tags or {})
    with start_run(dmcnet.EXPERIMENT, title, params=asdict(config) | data, tags=labels) as run:
        curves = Curves(run, config)
        fitted = fit(split, config, curves)
        predictions = compare_with_trees(fitted, split.training, split.validation)
        model = finish(fitted, dataset, curves)
        curves.bar.update(1, "done")
        why_assumed = model.card.evidence.why_assumed
        run.log_params({"response": "assumed" if why_assumed else "learned"})

        scores = {who: predicted.metrics() for who, predicted in predictions.items()}
        named = {METRIC_PREFIXES[who] + key: value for who in scores for key, value in scores[who].items()}
        run.log_metrics(named | {"training_seconds": time.monotonic() - started})
        plot = _log_calibration(run, predictions, f"Days after {data['validated_after']}", dataset.simulated)
        version = dmcnet.register(name, run, model, tags or {})

    lines = [f"Trained {name} version {version.number} ({config.variant}) on the days to {data['last_day']}."]
    if why_assumed:
        lines.append(f"{why_assumed}, so the response is assumed. The figures test the baskets only.")
    lines += [
        f"{who}: AUC {of['auc']:.3f}, calibration error {of['calibration_error']:.3f}." for who, of in scores.items()
    ]
    rows = [{"On the validation days": who} | {key: f"{x:.4f}" for key, x in scores[who].items()} for who in scores]
    link = reporting.link("Open the run in MLflow", run_url(run.id, later=True))
    blocks = reporting.text(lines[0]), link, reporting.table(rows), plot
    reporting.publish("training", title, *blocks)
    return RegisteredDMCNet(version, [*lines, f"MLflow run: {run.url or run.id}"])


class Curves:
    """Sends each epoch's losses to MLflow, and moves the progress bar."""

    def __init__(self, run: Run, config: DMCNetConfig) -> None:
        self.run, self.bar, self.done = run, reporting.ProgressBar("Training"), 0
        self.epochs = config.epochs + config.finish_epochs + config.replicas * config.replica_epochs
        self.epochs += config.steps * (config.variant == "intent")  # about what its two posteriors take together

    def __call__(self, stage: str, epoch: int, losses: Mapping[str, float]) -> None:
        if stage in ("fit", "finish"):
            self.run.log_metrics(losses if stage == "fit" else {"finish_loss": losses["train_loss"]}, epoch)
        elif stage == "posterior":
            self.run.log_metrics({"posterior_loss": losses["train_loss"]}, epoch)
        self.done = min(self.done + 1, self.epochs)
        self.bar.update(self.done / (self.epochs + 1), f"{stage}, epoch {epoch + 1}, loss {losses['train_loss']:.4f}")


def _log_calibration(run: Run, predictions: Mapping[str, Predictions], title: str, simulated: bool) -> str:
    reliabilities = {who: predicted.reliability() for who, predicted in predictions.items()}
    figure = calibration_plot(reliabilities, reporting.labelled(title, simulated))
    run.log_figure(figure, "calibration")
    figure.savefig(image := io.BytesIO(), format="png")
    return reporting.picture("Calibration plot", image.getvalue(), "image/png")
