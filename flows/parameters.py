"""The flows' parameters, each described once for the Prefect UI and the command line. It imports no Prefect."""

from typing import Annotated, Literal

from pydantic import Field


def described(description: str) -> object:
    return Field(description=description)


Data = Annotated[
    str,
    described(
        "A folder of tables or exports, one file of visits, orders or offers, or the URL of a database or bucket. "
        "In the UI, empty is a simulated sample, and a URL must hold no password."
    ),
]
Offers = Annotated[str, described("A table of offers to score. In the UI, empty is a simulated sample.")]
Columns = Annotated[
    list[str] | None, described("Headers that are not recognised, each as OUR_NAME=YOUR_HEADER, such as basket=Total.")
]
Dates = Annotated[
    Literal["auto", "dmy", "mdy", "ymd"], described("The order in dates such as 01/02/26, where no row settles it.")
]
DecimalMark = Annotated[
    Literal["auto", "point", "comma"], described("The decimal mark in amounts such as 1.234, where no row settles it.")
]
TimeZone = Annotated[
    str,
    described("The shops' zone, such as Europe/Berlin, for times in UTC or with an offset. Empty keeps their days."),
]
Encoding = Annotated[str, described("The encoding of text files, such as cp1250. Empty detects it.")]
Answers = Annotated[
    list[str] | None, described("Answers to what the reader asks, each as QUESTION=ANSWER, such as sale=Packed.")
]
Remember = Annotated[bool, described("Keep these columns, options and answers beside the data, for every later run.")]
OutFolder = Annotated[str, described("The folder for the results. From the UI, a relative one is under HOME/results.")]
OutFile = Annotated[str, described("The file for the scores. From the UI, a relative one is under HOME/results.")]
Seed = Annotated[int, described("The same seed and data give the same result.")]

NewModel = Annotated[str, described("The model's name in the registry. Empty names it after the data.")]
ScoringModel = Annotated[str, described("The registered model whose champion scores.")]
AnsweringModel = Annotated[
    str,
    described(
        "The registered model whose champion answers. Empty uses a model of exactly this data, trained if need be."
    ),
]
Variant = Annotated[
    Literal["auto", "intent", "paper", "paper-no-attention", "paper-no-lstm"],
    described("The network: auto is intent for visits and orders, and paper for offers."),
]
Trials = Annotated[int, described("How many hyperparameter settings to try. A stored study resumes up to this number.")]
HoldoutDays = Annotated[int, described("The most days at the log's end on which challenger and champion are compared.")]
MenusFolder = Annotated[str, described("Where the champion's recommendation goes afterwards. Empty makes none.")]
MENU_OPTIONS = described("The limits and the objective of that recommendation.")

Search = Annotated[
    Literal["best", "usm", "greedy", "exhaustive"], described("best is ours; usm and greedy are the paper's.")
]
Tiers = Annotated[int, described("The most tiers in a menu.")]
ExactTiers = Annotated[bool, described("A campaign must have exactly that many tiers.")]
MinGap = Annotated[
    float | None,
    described("The least money between thresholds. Unset is 5, or more in a currency with large numbers."),
]
Step = Annotated[
    float | None, described("Discounts are multiples of this. Unset is 1, or more in a currency with large numbers.")
]
ThresholdStep = Annotated[
    float | None, described("Thresholds are multiples of this. Unset is a round amount, such as 5 for baskets of 40.")
]
MaxRate = Annotated[float, described("The largest discount, as a share of its threshold.")]
Objective = Annotated[
    Literal["gmv-no-loss", "gmv", "profit"],
    described("The most net GMV without lowering a shop's profit, the most at any cost to it, or the most profit."),
]
Margin = Annotated[
    float | None,
    described("The margin on baskets, such as 0.25, of shops that have none in the data. Unset is 0.3."),
]
Budget = Annotated[float | None, described("The most that all shops' discounts may be expected to cost in a week.")]
MaxChange = Annotated[
    float | None, described("Each new tier stays within this share, such as 0.2, of a tier that the shop has now.")
]
MaxChangedShops = Annotated[int | None, described("The most shops whose menus may change.")]
Explore = Annotated[bool, described("Allow thresholds and rates beyond those that the logs have seen.")]
Current = Annotated[str, described("A table of today's menus, such as an earlier menus.csv, that overrides the log's.")]
Publish = Annotated[bool, described("Show these menus to sellers, in place of those that they see now.")]
Locks = Annotated[str, described("A table of shop ids that must keep their menus.")]
