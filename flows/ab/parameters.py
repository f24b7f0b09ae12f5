"""The parameters of the trial flows, each described once for the Prefect UI and the command line."""

from typing import Annotated, Literal

from liftworks.flows.parameters import described

History = Annotated[
    str,
    described(
        "A folder of tables, or one file of visits or orders; to split traffic, a log of ad events or a list of ids. "
        "In the UI, empty is a simulated sample."
    ),
]
Menus = Annotated[str, described("The menus to try, such as the menus.csv of a recommendation.")]
Start = Annotated[str, described("The trial's first day, as 2026-03-31. In the UI, empty is the day after the log.")]
Weeks = Annotated[int | None, described("The trial's length. Unset is what it needs, from 4 to 12 where that will do.")]
By = Annotated[
    Literal["auto", "shop", "customer", "period"],
    described("What is randomised in a trial of menus. auto is the most sensitive design that the log allows."),
]
Learn = Annotated[bool, described("In place of given menus, try those that would teach the model most.")]
LearningBudget = Annotated[
    float | None,
    described("With learn: the most that a week's discounts are expected to rise. Unset is 3% of sales."),
]
Washout = Annotated[
    int | None,
    described("By period: the days after a switch that are not counted. Unset goes by how soon customers return."),
]
GrowingLog = Annotated[str, described("The log of visits or ad events, where it is exported afresh each day.")]
TrialFolder = Annotated[str, described("The folder that the trial's design wrote. The results go there too.")]
Margin = Annotated[
    float | None, described("For profit: the margin on baskets, such as 0.25, of shops that have none in the data.")
]
Day = Annotated[str, described("How far a trial has come, as 3/14, where its data does not tell.")]
ConversionWindow = Annotated[int, described("The most days from a click to a conversion that counts for it.")]
NewSplit = Annotated[str, described("The arms and their shares, as ARM=SHARE,ARM=SHARE.")]
NewControl = Annotated[str, described("The arm that changes nothing. Empty is the one called control, or the first.")]
Vary = Annotated[
    bool, described("Treated shops go through their three menus week by week, so that the next model learns more.")
]
Traffic = Annotated[bool, described("Split users by a hash of their ids, in place of shops.")]
Lift = Annotated[float | None, described("The lift to detect, such as 0.05. Unset is what the menus predict.")]

Results = Annotated[
    str,
    described(
        "A table of outcomes with an arm on each row, a log of ad events, or with an assignment a folder or file of "
        "visits. In the UI, empty is a simulated sample."
    ),
]
Control = Annotated[str, described("The arm that the others are compared with. Empty takes it from the design.")]
Assignment = Annotated[str, described("A table of units and their arms, such as the assignment.csv of a design.")]
Arm = Annotated[str, described("The column of arms.")]
Unit = Annotated[
    str,
    described("The column of what was randomised. Empty finds it, or asks."),
]
Preset = Annotated[
    Literal["auto", "shops", "ads"],
    described("A set of metrics. With no metric of your own, auto is the set that the data has the columns for."),
]
Metrics = Annotated[list[str] | None, described("Metrics of your own, each as COLUMN or NAME=NUMERATOR/DENOMINATOR.")]
LowerIsBetter = Annotated[list[str] | None, described("Those of your own metrics that should fall.")]
Primary = Annotated[
    str, described("The metric that decides the trial. Empty is the design's, or gmv, or ctr, or your first.")
]
PlannedSplit = Annotated[
    str, described("The planned shares, as ARM=SHARE,ARM=SHARE. Empty is the design's, or else equal shares.")
]
Design = Annotated[
    Literal["randomised", "observational"],
    described("With a before period, randomised uses CUPED, and observational a difference in differences."),
]
Segments = Annotated[list[str] | None, described("Columns, such as city, to give results for each value of.")]
Empty = Annotated[
    Literal["ask", "unknown", "zero"],
    described(
        "What an empty cell of a table of outcomes means. A unit with an unknown one is left out of its metrics."
    ),
]
NonTargeting = Annotated[str, described("For NTHR from ad events: a list of ids, or the folder of an audience match.")]
