"""What tasks that run a job between parties share."""

from liftworks.jobs.supervision import Listener
from liftworks.tasks import telling


def listener(title: str) -> Listener:
    """Passes a side's lines and progress on to the run's log, its progress bar and the terminal."""
    return Listener(telling.say, telling.ProgressBar(title).update)
