"""What the routes share, and the thread that keeps it fresh."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.requests import Request

from liftworks.jobs.runtime.error_reports import cause_of
from liftworks.online.address import public_url
from liftworks.online.champions import Champions
from liftworks.online.database import OnlineStore
from liftworks.online.events import EventLog
from liftworks.online.quotes import CalendarCache
from liftworks.online.valuation_worker import ValuationWorker

log = logging.getLogger("liftworks")


class Services:
    def __init__(self) -> None:
        self.public_url, self.store = public_url(), OnlineStore()
        self.calendars = CalendarCache(self.store)
        self.champions, self.events, self.valuation_worker = (
            Champions(self.store),
            EventLog(self.store),
            ValuationWorker(self.store),
        )

    @staticmethod
    def of(request: Request) -> "Services":
        return request.app.state.services

    @contextmanager
    def running(self, refresh_seconds: float) -> Iterator[None]:
        stopping = threading.Event()
        threading.Thread(target=self._keep_fresh, args=(stopping, refresh_seconds), daemon=True).start()
        try:
            yield
        finally:
            stopping.set()
            for each in (self.events, self.champions, self.valuation_worker):
                each.close()

    def _keep_fresh(self, stopping: threading.Event, seconds: float) -> None:
        while not stopping.is_set():
            try:
                self.valuation_worker.stop_if_idle()
                self.champions.refresh()
            except Exception as error:
                log.error("The advertisers could not be refreshed. %s", cause_of(error))
            stopping.wait(seconds)
