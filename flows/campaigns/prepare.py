"""The flow behind `liftworks campaigns prepare`."""

from prefect import flow

from liftworks.errors import InputError
from liftworks.flows import checks
from liftworks.flows import parameters as p
from liftworks.flows.entry import tidied
from liftworks.tables import Conventions
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace
from liftworks.urls import is_url


@flow(name="prepare")
@tidied
def prepare(
    data: p.Data = "",
    out: p.OutFolder = "prepared",
    columns: p.Columns = None,
    dates: p.Dates = "auto",
    decimal: p.DecimalMark = "auto",
    time_zone: p.TimeZone = "",
    encoding: p.Encoding = "",
    answers: p.Answers = None,
    remember: p.Remember = False,
) -> Outcome:
    """Check the input tables, and write them as Parquet with a list of what was found."""
    folder = checks.output_folder(out, sample=not data)
    if remember and (is_url(data) or not data):
        raise InputError("--remember needs a local file or folder. Give the answers as parameters instead.")
    from liftworks.tasks.campaigns.data import describe, export_data, keep_answers, prepare_data
    from liftworks.tasks.campaigns.sellers import adoptions_left_out

    with workspace() as scratch:
        conventions = Conventions(dates, decimal, time_zone, encoding, answers)
        prepared = prepare_data(data, columns or [], scratch, conventions)
        files, dataset = export_data(prepared, folder), prepared.open()
        files += [keep_answers(data, columns or [], conventions)] if remember else []
        return Outcome([describe(dataset), f"Findings: {len(dataset.findings)}.", *adoptions_left_out(prepared)], files)
