"""Values sellers' own menus by the published model.

The model runs in a child process, which starts at the first question and ends after a quiet while. So the app holds
neither torch nor the log for it, and other requests do not wait while they load.
"""

import json
import socket
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from liftworks import environment
from liftworks.errors import PeerError
from liftworks.jobs.runtime.child import ReportingChild, private_channel, send_report
from liftworks.online.database import OnlineStore
from liftworks.online.listings import ListedMenu, Listing, LiveShop, Publication
from liftworks.online.publications import folder_of
from liftworks.tiers import Menu, as_menu
from liftworks.transport.channel import Channel

ANSWER_SECONDS = 120
IDLE_SECONDS = 1800


class ValuationWorker:
    """Threads may share it, and take turns."""

    def __init__(self, store: OnlineStore) -> None:
        self._store, self._turn, self._child = store, threading.Lock(), ExitStack()
        self._line: Channel | None = None
        self._publication, self._last_used = "", 0.0

    def value(self, shop: LiveShop, menu: Menu) -> ListedMenu:
        """Raises PeerError or OSError if the model cannot answer."""
        publication, listing = shop
        if rank := listing.rank_of(menu):
            return listing.offers[rank - 1]
        with self._turn:
            self._last_used = time.monotonic()
            try:
                line = self._line_for(publication)
                send_report(line, "value", listing=listing.model_dump_json(), menu=menu)
                return ListedMenu.model_validate_json(json.loads(line.receive(ANSWER_SECONDS).text("json"))["offer"])
            except (PeerError, OSError):
                self._stop()
                raise

    def stop_if_idle(self) -> None:
        if self._line and time.monotonic() - self._last_used > IDLE_SECONDS:
            self.close()

    def close(self) -> None:
        with self._turn:
            self._stop()

    def _line_for(self, publication: Publication) -> Channel:
        if self._line is None or self._publication != publication.id:
            self._stop()
            ours, theirs = socket.socketpair()
            orders = {
                "line": theirs.fileno(),
                "folder": folder_of(self._store, publication.id),
                "publication": publication.model_dump_json(),
            }
            name = "the model that values sellers' menus"
            self._child.enter_context(
                ReportingChild(name, f"{__name__}:answer", orders, home=environment.home(), handed=[theirs])
            )
            self._line, self._publication = self._child.enter_context(private_channel(ours, name)), publication.id
        return self._line

    def _stop(self) -> None:
        self._line = None
        self._child.close()


def answer(parent: Channel, orders: dict[str, Any]) -> None:
    """The child's side."""
    from liftworks.menus.shop import Shortlist
    from liftworks.menus.valuation import Valuation
    from liftworks.models.dmcnet.demand import ShopForecaster
    from liftworks.models.dmcnet.model import DMCNet
    from liftworks.models.dmcnet.recommendation import one_thread
    from liftworks.tables import read_dataset

    folder, terms = Path(orders["folder"]), Publication.model_validate_json(orders["publication"]).request
    with private_channel(socket.socket(fileno=orders["line"]), "the web app") as line, one_thread():
        demand = ShopForecaster(DMCNet.load(folder / "model"), read_dataset(folder / "data"))
        while True:
            question = json.loads(line.receive().text("json"))
            listing, menu = Listing.model_validate_json(question["listing"]), as_menu(question["menu"])
            shop, forecasts = next(demand.of([listing.shop_id], terms))
            shop = replace(shop, current=listing.current)
            # Valued as the listed menus were, so that the two can be compared.
            before, tried = Valuation(shop, terms, trial=listing.trial).options(forecasts, [menu])
            beside = Shortlist(shop, None if shop.current is None else before, [before], 0)
            send_report(line, "offer", offer=ListedMenu.of(tried, beside).model_dump_json())
