"""The seller's page. No address names a shop: the shop is the one whose link was opened."""

import logging
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Query, Request
from starlette.responses import RedirectResponse, Response

from liftworks.errors import InputError, PeerError
from liftworks.menus.options import MAX_TIERS
from liftworks.online import adoptions, custom_menus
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
def shop_page(request: Request, spend: Typed, off: Typed, undone: bool = False) -> Response:
    services, shop = Services.of(request), _own_shop(request)
    lines = list(zip_longest(spend, off, fillvalue=""))
    tried = _try(services, shop, lines) if lines else None
    chosen = adoptions.standing(services.store, shop)
    return page(
        "shop.html",
        422 if tried and tried.violations else 200,
        **shop._asdict(),
        chosen=chosen,
        showing=chosen.menu if chosen else shop.listing.current,
        undone=undone,
        hold=custom_menus.HOLDS[shop.listing.hold] if shop.listing.hold else "",
        lines=lines + [("", "")] * (shop.publication.rules.tiers - len(lines)),
        tried=tried,
        untested=bool(tried and tried.offer and custom_menus.is_untested(shop.listing, tried.offer.menu)),
        key=access.form_key(request),
    )


@router.post("/shop/adopt")
def adopt(request: Request, publication: Hidden, spend: Posted, off: Posted, key: Hidden = "") -> Response:
    services, shop = Services.of(request), _own_shop(request)
    access.check_form(request, key)
    adoptions.require_live(services.store, publication)
    menu = custom_menus.read_menu(list(zip_longest(spend, off, fillvalue="")))
    violations = custom_menus.validation_errors(shop, menu)
    if not violations and shop.listing.most_cost is not None:
        violations = custom_menus.over_budget(shop.listing, _value(services, shop, menu))
    if violations:
        raise InputError(" ".join(violations))
    adoptions.adopt(services.store, shop, menu)
    return _to("/shop")


@router.post("/shop/undo")
def undo(request: Request, adoption: Annotated[int, Form()], key: Hidden = "") -> Response:
    shop = _own_shop(request)
    access.check_form(request, key)
    adoptions.undo(Services.of(request).store, shop, adoption)
    return _to("/shop?undone=1")


@router.post("/leave")
def leave(request: Request, key: Hidden = "") -> Response:
    access.check_form(request, key)
    response = _to("/")
    response.delete_cookie(access.COOKIE)
    return response


def _own_shop(request: Request) -> LiveShop:
    store = Services.of(request).store
    seller = access.seller(store, request.cookies.get(access.COOKIE, ""))
    return access.open_shop(store, seller, seller.name)


def _try(services: Services, shop: LiveShop, lines: list[tuple[str, str]]) -> CustomMenuResult:
    try:
        menu = custom_menus.read_menu(lines)
    except InputError as error:
        return CustomMenuResult(violations=[str(error)])
    if violations := custom_menus.validation_errors(shop, menu):
        return CustomMenuResult(violations=violations)
    offer = _value(services, shop, menu)
    return CustomMenuResult(offer, custom_menus.over_budget(shop.listing, offer))


def _value(services: Services, shop: LiveShop, menu: Menu) -> ListedMenu:
    try:
        return services.valuation_worker.value(shop, menu)
    except (PeerError, OSError) as error:
        log.error("A seller's menu could not be valued. %s", error)
        raise HTTPException(503, "We cannot work out that menu just now. Please try again in a moment.") from None


def _to(path: str) -> Response:
    return RedirectResponse(path, 303)
