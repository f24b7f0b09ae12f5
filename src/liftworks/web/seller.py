"""The seller's page. No address names a shop: the shop is the one whose link was opened."""

import logging
from dataclasses import dataclass, field
from datetime import date
from itertools import takewhile, zip_longest
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Query, Request
from starlette.responses import RedirectResponse, Response

from liftworks.errors import InputError, PeerError
from liftworks.menus.options import MAX_TIERS
from liftworks.online import adoptions, custom_menus
from liftworks.online.adoptions import OutdatedError
from liftworks.online.calendars import DAY, Calendar
from liftworks.online.listings import ListedMenu, LiveShop
from liftworks.tiers import Menu
from liftworks.web import access
from liftworks.web.rendering import page
from liftworks.web.services import Services

SIGNED_IN_SECONDS = 30 * 24 * 3600
MAX_LINES = 2 * MAX_TIERS

router = APIRouter(include_in_schema=False)
log = logging.getLogger("liftworks")

Typed = Annotated[list[str], Query(default_factory=list, max_length=MAX_LINES)]
Posted = Annotated[list[str], Form(default_factory=list, max_length=MAX_LINES)]
Hidden = Annotated[str, Form()]
Number = Annotated[int, Form()]


@dataclass(frozen=True)
class CustomMenuResult:
    """A seller's own menu: its value, why it is not allowed, or under a budget both."""

    offer: ListedMenu | None = None
    violations: list[str] = field(default_factory=list)


@router.get("/")
def home(request: Request) -> Response:
    """Every refusal leads back here, so a seller is sent on only to a page that will open."""
    try:
        _own_shop(request)
    except HTTPException:
        return page("home.html")
    return _to("/shop")


@router.get("/enter")
def enter(request: Request, token: str = "") -> Response:
    """Moves the link's token into a cookie, and so out of the address bar."""
    services, response = Services.of(request), _to("/shop")
    access.seller(services.store, token)
    secure = services.public_url.startswith("https:")
    response.set_cookie(access.COOKIE, token, SIGNED_IN_SECONDS, httponly=True, samesite="lax", secure=secure)
    return response


@router.get("/shop")
def shop_page(request: Request, spend: Typed, off: Typed) -> Response:
    shop, today = _own_shop(request), date.today()
    values = {"shop": shop, "spells": shop.calendar.spells_from(today), "key": access.form_key(request)}
    if shop.live is None:
        return page("shop.html", 200, **values, publication=None, chosen=None, undone=False)
    (publication, listing), lines = shop.live, list(zip_longest(spend, off, fillvalue=""))
    start = adoptions.first_day(publication, today)
    coming, obstacle = shop.calendar.on(start), adoptions.obstacle(shop.calendar, start)
    hold = custom_menus.HOLDS[listing.hold] if listing.hold else ""
    tried = _try(Services.of(request), shop.live, shop.calendar, lines) if lines else None
    return page(
        "shop.html",
        422 if tried and tried.violations else 200,
        **values,
        **shop.live._asdict(),
        chosen=coming.adoption if coming.adoption and coming.adoption.publication == publication.id else None,
        showing=coming.menu,
        undone=_just_undone(shop.calendar, start),
        hold=f"Your shop {obstacle}, so you cannot change its menu just now." if obstacle else hold,
        lines=lines
        + [("", "")] * ((1 if publication.rules.kind == "delivery" else publication.rules.tiers) - len(lines)),
        tried=tried,
        untested=bool(tried and tried.offer and custom_menus.is_untested(listing, tried.offer.menu)),
    )


@router.post("/shop/adopt")
def adopt(
    request: Request, publication: Hidden, spend: Posted, off: Posted, rank: Number = 0, key: Hidden = ""
) -> Response:
    """A listed menu goes by its rank, since it may be of another kind than the seller can type."""
    services, shop = Services.of(request), _own_shop(request)
    access.check_form(request, key)
    live, running = _live(shop, publication), _running(shop.calendar)
    if spend or off or not rank:
        menu = _read(live, list(zip_longest(spend, off, fillvalue="")))
    elif 1 <= rank <= len(live.listing.offers):
        menu = live.listing.offers[rank - 1].menu
    else:
        raise InputError("There is no such menu, so nothing was changed.")
    violations = custom_menus.validation_errors(live, menu, running)
    if not violations and live.listing.most_cost is not None:
        violations = custom_menus.over_budget(live.listing, _value(services, live, menu), running)
    if violations:
        raise InputError(" ".join(violations))
    adoptions.adopt(services.store, live, menu)
    return _to("/shop")


@router.post("/shop/undo")
def undo(request: Request, adoption: Number, key: Hidden = "") -> Response:
    shop = _own_shop(request)
    access.check_form(request, key)
    adoptions.undo(Services.of(request).store, _live(shop), adoption)
    return _to("/shop")


@router.post("/leave")
def leave(request: Request, key: Hidden = "") -> Response:
    access.check_form(request, key)
    response = _to("/")
    response.delete_cookie(access.COOKIE)
    return response


def _own_shop(request: Request) -> access.OpenShop:
    store = Services.of(request).store
    seller = access.seller(store, request.cookies.get(access.COOKIE, ""))
    return access.open_shop(store, seller, seller.name)


def _live(shop: access.OpenShop, publication_id: str | None = None) -> LiveShop:
    if shop.live is None or publication_id not in (None, shop.live.publication.id):
        raise OutdatedError(adoptions.UPDATED)
    return shop.live


def _running(calendar: Calendar) -> list[Menu | None]:
    """Today's menu and tomorrow's, which the seller may keep whatever the limits are. A trial's is not theirs."""
    days = (calendar.on(date.today() + ahead * DAY) for ahead in (0, 1))
    return [running.menu for running in days if running.source != "trial"]


def _just_undone(calendar: Calendar, start: date) -> bool:
    """Whether the last thing done today was an undo. An address could not tell, since Back returns to it."""
    return start in takewhile(bool, (each.undone_from for each in reversed(calendar.adoptions)))


def _read(shop: LiveShop, lines: list[tuple[str, str]]) -> Menu:
    return custom_menus.read_menu(lines, shop.publication.rules, shop.listing.delivery_fee)


def _try(services: Services, shop: LiveShop, calendar: Calendar, lines: list[tuple[str, str]]) -> CustomMenuResult:
    try:
        menu, running = _read(shop, lines), _running(calendar)
    except InputError as error:
        return CustomMenuResult(violations=[str(error)])
    if violations := custom_menus.validation_errors(shop, menu, running):
        return CustomMenuResult(violations=violations)
    offer = _value(services, shop, menu)
    return CustomMenuResult(offer, custom_menus.over_budget(shop.listing, offer, running))


def _value(services: Services, shop: LiveShop, menu: Menu) -> ListedMenu:
    try:
        return services.valuation_worker.value(shop, menu)
    except (PeerError, OSError) as error:
        log.error("A seller's menu could not be valued. %s", error)
        raise HTTPException(503, "We cannot work out that menu just now. Please try again in a moment.") from None


def _to(path: str) -> Response:
    return RedirectResponse(path, 303)
