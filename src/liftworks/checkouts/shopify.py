"""Automatic discounts, for Shopify's Admin GraphQL API."""

from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from liftworks.checkouts.bands import PREFIX, Band, InexpressibleError, Json, in_money, write_requests
from liftworks.checkouts.options import ExportOptions
from liftworks.checkouts.selection import Selection
from liftworks.tiers import money, reward_in_words

NAME, FILE, API_VERSION = "Shopify", "shopify.json", "2026-10"
MAX_DISCOUNTS = 25  # automatic ones that a store can have active

_ERRORS = "userErrors { field message }"
_FIND = (
    'query { discountNodes(first: 100, query: "method:automatic status:active,scheduled") { nodes { id discount { '
    "... on DiscountAutomaticBasic { title tags summary } "
    "... on DiscountAutomaticFreeShipping { title tags summary } } } } }"
)
_END = f"mutation ($id: ID!) {{ discountAutomaticDelete(id: $id) {{ deletedAutomaticDiscountId {_ERRORS} }} }}"
_CREATE = "mutation ($discount: Discount{0}Input!) {{ discount{0}Create({1}: $discount) {{ {2} {3} }} }}"


def write(folder: Path, selection: Selection, options: ExportOptions) -> None:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def requests(bands: list[Band]) -> list[Json]:
        _check_that_the_best_is_the_highest(bands)
        return [_request(band, now, selection.simulated) for band in bands]

    ending = {"find": {"query": _FIND}, "end": {"query": _END, "variables": {"id": "{id}"}}}
    write_requests(folder / FILE, selection, ending, requests)


def _check_that_the_best_is_the_highest(bands: list[Band]) -> None:
    """Shopify has no upper bounds. Of discounts that do not combine, it applies the one that is worth most."""
    if len(bands) > MAX_DISCOUNTS:
        raise InexpressibleError(f"Shopify runs at most {MAX_DISCOUNTS} automatic discounts. Use fewer tiers.")
    for lower, upper in pairwise(bands):
        if lower.kind == "percent" and upper.kind != "percent":
            raise InexpressibleError(
                f"Shopify cannot cap a percentage or end it at a subtotal, so {reward_in_words(lower.tier)} would go "
                f"on growing above {money(upper.tier.threshold)}. Use percentages without a cap, or amounts off."
            )
        if upper.kind == "delivery" and lower.kind != "delivery":
            raise InexpressibleError(
                f"Shopify cannot end {reward_in_words(lower.tier)} where free delivery begins, and would choose "
                "between them by the basket's shipping rate. Make free delivery the lowest tier, or the only one."
            )
        pays_less = upper.value < lower.value if lower.kind == "percent" else upper.tier[1] < lower.tier[1]
        if pays_less and upper.kind != "delivery":
            raise InexpressibleError(
                f"Shopify applies the best discount, so above {money(upper.tier.threshold)} it would still give "
                f"{reward_in_words(lower.tier)}. Make each tier worth at least as much as the one below."
            )


def _request(band: Band, now: str, simulated: bool) -> Json:
    discount: Json = {
        "title": band.title(simulated),
        "tags": [PREFIX],
        "startsAt": now,
        "context": {"all": "ALL"},
        "combinesWith": {"orderDiscounts": False, "productDiscounts": False, "shippingDiscounts": False},
    }
    if threshold := band.tier.threshold:
        discount["minimumRequirement"] = {"subtotal": {"greaterThanOrEqualToSubtotal": str(in_money(threshold))}}
    if band.kind == "delivery":
        names = "AutomaticFreeShipping", "freeShippingAutomaticDiscount"
        discount["destination"] = {"all": True}
    else:
        names = "AutomaticBasic", "automaticBasicDiscount"
        amount = {"discountAmount": {"amount": str(band.value), "appliesOnEachItem": False}}
        value = {"percentage": float(band.value / 100)} if band.kind == "percent" else amount
        discount["customerGets"] = {"items": {"all": True}, "value": value}
    query = _CREATE.format(*names, "automaticDiscountNode { id }", _ERRORS)
    return {"query": query, "variables": {"discount": discount}}


def instructions(options: ExportOptions) -> tuple[list[str], str, list[str]]:
    steps = [
        f"Each request in {FILE} is the body of a POST to https://STORE.myshopify.com/admin/api/{API_VERSION}/"
        "graphql.json, with a token that has the scope write_discounts. Send `find`, which lists the store's "
        "automatic discounts.",
        f"Send `end` with the id of each that has the tag {PREFIX}, and of any that was made by hand for the old "
        "menu. It deletes the discount.",
        "Send each request under the shop's `create`, and check that no answer has userErrors.",
    ]
    subtotal = (
        "The items at their listed prices, in the store's currency, before delivery. These discounts combine with no "
        f"others. The menus count tax as {'included' if options.with_tax else 'added afterwards'}, so the store's "
        "prices must too."
    )
    differences = [
        "Shopify rounds a percentage in its own way, which can differ from the menu's by a cent.",
        "Free delivery waives any shipping rate, to any country. Where it is the lowest of several tiers, Shopify may "
        "prefer it to a higher tier if the customer's rate is dearer than that tier's discount.",
    ]
    return steps, subtotal, differences
