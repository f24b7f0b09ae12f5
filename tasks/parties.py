"""What tasks that run a job between parties share."""

from liftworks.jobs.runtime.supervision import Listener
from liftworks.tasks import reporting


def listener(title: str) -> Listener:
    """Passes a side's lines and progress on to the run's log, its progress bar and the terminal."""
    return Listener(reporting.say, reporting.ProgressBar(title).update)
