"""The flow behind `liftworks campaigns prepare`."""

from prefect import flow

from liftworks.flows import checks
from liftworks.flows import parameters as p
from liftworks.tables import Conventions
from liftworks.tasks.telling import Outcome
from liftworks.tasks.workspace import workspace


@flow(name="prepare")
def prepare(
    data: p.Data = "",
    out: p.OutFolder = "prepared",
    columns: p.Columns = None,
    dates: p.Dates = "auto",
    decimal: p.DecimalMark = "auto",
    time_zone: p.TimeZone = "",
) -> Outcome:
    """Check the input tables, and write them as Parquet with a list of what was found."""
    folder = checks.output_path(out)
    from liftworks.tasks.data import describe, export_data, prepare_data
    from liftworks.tasks.sellers import adoptions_left_out

    with workspace() as scratch:
        prepared = prepare_data(data, columns or [], scratch, Conventions(dates, decimal, time_zone))
        files, dataset = export_data(prepared, folder), prepared.open()
        return Outcome([describe(dataset), f"Findings: {len(dataset.findings)}.", *adoptions_left_out(prepared)], files)
