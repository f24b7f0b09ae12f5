"""Default names in the registry. Files of one name may be of two markets, and each market gets a name of its own."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from mlflow.entities.model_registry import RegisteredModel
from mlflow.exceptions import MlflowException

from liftworks import urls
from liftworks.registry import versions
from liftworks.registry.store import client
from liftworks.registry.versions import ModelVersion

_ORIGIN, _USUAL_NAME = "liftworks.origin", "liftworks.usual_name"
_DATED = re.compile(r"(?i)(?<!\d)20\d\d(?:[-_./]?[01]\d(?:[-_./]?[0-3]\d)?|-?w\d\d)(?!\d)|(?<![a-z])week[-_ ]?\d+")

# Whether a champion is of this market, given whether its data came from the same place. None: that was not recorded.
Belongs = Callable[[ModelVersion, bool | None], bool]


@dataclass(frozen=True)
class Origin:
    """Where data came from."""

    place: str  # without dates, since each week's export may have a folder of its own
    hint: str = ""  # what tells it from others of its name, such as its folder

    @classmethod
    def of(cls, *sources: Path | str) -> "Origin":
        """Of files, URLs or other names. The first gives the hint."""
        places = [str(each.resolve()) if isinstance(each, Path) else urls.redacted(each) for each in sources]
        undated = [_DATED.sub("*", place) for place in places]
        folders = [part for part in undated[0].split("/")[:-1] if part.strip("*")]
        return cls(", ".join(undated), folders[-1] if folders and isinstance(sources[0], Path) else "")


def existing_name(usual: str, origin: Origin, belongs: Belongs) -> str | None:
    """The name that this market was given before, if any."""
    for model in _named_after(usual):
        same_place = model.tags[_ORIGIN] == origin.place if _ORIGIN in model.tags else None
        champion = versions.champion_if_any(model.name)
        if belongs(champion, same_place) if champion else same_place is not False:
            if same_place is None:
                client().set_registered_model_tag(model.name, _ORIGIN, origin.place)
            return model.name
    return None


def name_for(usual: str, origin: Origin, belongs: Belongs) -> str:
    """This market's name: `usual` unless another market has it. A new one is taken at once, so two runs cannot."""
    names = _candidates(usual, origin)
    while not (name := existing_name(usual, origin, belongs)):
        name = next(each for each in names if not _registered(each))
        try:
            client().create_registered_model(name, {_ORIGIN: origin.place, _USUAL_NAME: usual})
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        else:
            break
    return name


def _candidates(usual: str, origin: Origin) -> Iterator[str]:
    yield usual
    if hint := "-".join(re.findall(r"[^\W_]+", origin.hint.lower()))[:30].rstrip("-"):
        yield (usual := f"{usual}-{hint}")
    yield from (f"{usual}-{number}" for number in count(2))


def _named_after(usual: str) -> list[RegisteredModel]:
    others = client().search_registered_models(f"tags.`{_USUAL_NAME}` = '{usual}' AND name != '{usual}'", 1000)
    first = _registered(usual)
    # `orders-paris` may be the usual name of one market's file, and already another's second choice.
    return [first, *others] if first and first.tags.get(_USUAL_NAME, usual) == usual else list(others)


def _registered(name: str) -> RegisteredModel | None:
    return next(iter(client().search_registered_models(f"name = '{name}'", 1)), None)
