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
Weeks = Annotated[int, described("The trial's length.")]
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
    described("The column of what was randomised. Empty is shop_id, user_id or the like, and failing that each row."),
]
Preset = Annotated[
    Literal["auto", "shops", "ads"],
    described("A set of metrics. With no metric of your own, auto is the set that the data has the columns for."),
]
Metrics = Annotated[list[str] | None, described("Metrics of your own, each as COLUMN or NAME=NUMERATOR/DENOMINATOR.")]
LowerIsBetter = Annotated[list[str] | None, described("Those of your own metrics that should fall.")]
Primary = Annotated[
    str, described("The metric named in advance to decide the trial, which is corrected apart from the others.")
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
    Literal["unknown", "zero"],
    described(
        "What an empty cell of a table of outcomes means. A unit with an unknown one is left out of its metrics."
    ),
]
NonTargeting = Annotated[str, described("For NTHR from ad events: a list of ids, or the folder of an audience match.")]
