"""The flows' parameters, each described once for the Prefect UI and the command line. It imports no Prefect."""

from typing import Annotated, Literal

from pydantic import Field


def _described(description: str) -> object:
    return Field(description=description)


Data = Annotated[
    str,
    _described("A folder of tables, or one file of visits, orders or offers. In the UI, empty is a simulated sample."),
]
Offers = Annotated[str, _described("A table of offers to score. In the UI, empty is a simulated sample.")]
Columns = Annotated[
    list[str] | None, _described("Headers that are not recognised, each as OUR_NAME=YOUR_HEADER, such as basket=Total.")
]
OutFolder = Annotated[str, _described("The folder for the results. From the UI, a relative one is under HOME/results.")]
OutFile = Annotated[str, _described("The file for the scores. From the UI, a relative one is under HOME/results.")]
Seed = Annotated[int, _described("The same seed and data give the same result.")]

NewModel = Annotated[str, _described("The model's name in the registry. Empty names it after the data.")]
ScoringModel = Annotated[str, _described("The registered model whose champion scores.")]
AnsweringModel = Annotated[
    str,
    _described(
        "The registered model whose champion answers. Empty uses a model of exactly this data, trained if need be."
    ),
]
Variant = Annotated[
    Literal["auto", "intent", "paper", "paper-no-attention", "paper-no-lstm"],
    _described("The network: auto is intent for visits and orders, and paper for offers."),
]
Trials = Annotated[
    int, _described("How many hyperparameter settings to try. A stored study resumes up to this number.")
]
HoldoutDays = Annotated[
    int, _described("The most days at the log's end on which challenger and champion are compared.")
]
MenusFolder = Annotated[str, _described("Where the champion's recommendation goes afterwards. Empty makes none.")]
MENU_OPTIONS = _described("The limits and the objective of that recommendation.")

Search = Annotated[
    Literal["best", "usm", "greedy", "exhaustive"], _described("best is ours; usm and greedy are the paper's.")
]
Tiers = Annotated[int, _described("The most tiers in a menu.")]
ExactTiers = Annotated[bool, _described("A campaign must have exactly that many tiers.")]
MinGap = Annotated[
    float | None,
    _described("The least money between thresholds. Unset is 5, or more in a currency with large numbers."),
]
Step = Annotated[
    float | None, _described("Amounts are multiples of this. Unset is 1, or more in a currency with large numbers.")
]
MaxRate = Annotated[float, _described("The largest discount, as a share of its threshold.")]
Objective = Annotated[Literal["gmv", "profit"], _described("Net GMV, or margin on baskets less discounts.")]
Margin = Annotated[
    float | None, _described("For profit: the margin, such as 0.25, of shops that have none in the data.")
]
Budget = Annotated[float | None, _described("The most that all shops' discounts may be expected to cost in a week.")]
MaxChange = Annotated[
    float | None, _described("Each new tier stays within this share, such as 0.2, of a tier that the shop has now.")
]
MaxChangedShops = Annotated[int | None, _described("The most shops whose menus may change.")]
Explore = Annotated[bool, _described("Allow thresholds and rates beyond those that the logs have seen.")]
Current = Annotated[
    str, _described("A table of today's menus, such as an earlier menus.csv, that overrides the log's.")
]
Locks = Annotated[str, _described("A table of shop ids that must keep their menus.")]
