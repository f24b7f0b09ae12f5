"""Tokens at the door: as a bearer header for the API, and as a cookie for the seller's page."""

import hmac
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response, Security
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from liftworks.online import calendars, publications, tokens
from liftworks.online.calendars import Calendar, Market
from liftworks.online.database import OnlineStore
from liftworks.online.listings import LiveShop
from liftworks.online.tokens import Access, Scope
from liftworks.web.errors import API, documented
from liftworks.web.services import Services

COOKIE = "liftworks_shop"

_BEARER = HTTPBearer(scheme_name="token", description="From `liftworks web token` or `link`.", auto_error=False)


class OpenShop(NamedTuple):
    id: str
    market: Market
    calendar: Calendar
    live: LiveShop | None  # None while no menus are on offer to it


def api_router(*scopes: Scope) -> APIRouter:
    """Routes that look at the token before the body, so that a stranger learns nothing from what is wrong with it."""

    class Route(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def guarded(request: Request) -> Response:
                request.state.access = _bearer(request, scopes)
                return await handle(request)

            return guarded

    return APIRouter(prefix=API, route_class=Route, dependencies=[Security(_BEARER)], responses=documented())


def open_shop(store: OnlineStore, access: Access, shop_id: str) -> OpenShop:
    """A seller is refused alike whether or not the other shop exists."""
    if access.scope == "shop" and shop_id != access.name:
        raise HTTPException(403, "This token is for another shop.")
    with store.snapshot():
        market = calendars.market(store)
        calendar = calendars.of_shop(store, market.id, shop_id) if market else None
        if market is None or calendar is None or access.market not in (None, market.id):
            raise HTTPException(404, "There are no menus for this shop at the moment.")
        return OpenShop(shop_id, market, calendar, publications.live_shop(store, shop_id))


def seller(store: OnlineStore, token: str) -> Access:
    if (access := tokens.check(store, token)) is None or access.scope != "shop":
        raise HTTPException(401, "Open your shop's link to sign in. If it no longer works, ask for a new one.")
    return access


def form_key(request: Request) -> str:
    """Goes into each form. Another site cannot make it, and it fits no other shop's page."""
    return hmac.digest(request.cookies.get(COOKIE, "").encode(), b"form", "sha256").hex()


def check_form(request: Request, key: str) -> None:
    if not hmac.compare_digest(key.encode(errors="replace"), form_key(request).encode()):
        raise HTTPException(403, "That form is not from the shop that you are signed in to, so nothing was changed.")


def _bearer(request: Request, scopes: tuple[Scope, ...]) -> Access:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    access = tokens.check(Services.of(request).store, token.strip()) if scheme.lower() == "bearer" else None
    if access is None:
        raise HTTPException(
            401, "Send a valid token, as `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"}
        )
    if access.scope not in scopes:
        raise HTTPException(403, f"This needs a token for {scopes[0]}, from `liftworks web token {scopes[0]}`.")
    return access
