"""Coupons and shipping methods, for WooCommerce's REST API, with the plugin that applies the coupons."""

from importlib.resources import files
from pathlib import Path

from liftworks.checkouts.bands import PREFIX, Band, Json, in_money, write_requests
from liftworks.checkouts.options import ExportOptions
from liftworks.checkouts.selection import Selection

NAME, FILE, PLUGIN = "WooCommerce", "woocommerce.json", "liftworks-coupons.php"

_COUPONS, _METHODS = "/wp-json/wc/v3/coupons", "/wp-json/wc/v3/shipping/zones/{zone_id}/methods"
_ENDING = {
    "find": [
        {"method": "GET", "path": f"{_COUPONS}?search={PREFIX}-&per_page=100"},
        {"method": "GET", "path": _METHODS},
    ],
    "end": [
        {"method": "DELETE", "path": f"{_COUPONS}/{{id}}?force=true"},
        {"method": "DELETE", "path": f"{_METHODS}/{{id}}?force=true"},
    ],
}


def write(folder: Path, selection: Selection, options: ExportOptions) -> None:
    write_requests(folder / FILE, selection, _ENDING, lambda bands: _requests(bands, selection.simulated))
    (folder / PLUGIN).write_bytes((files("liftworks.checkouts") / PLUGIN).read_bytes())


def _requests(bands: list[Band], simulated: bool) -> list[Json]:
    """A shipping method has no upper bound, so free delivery below another tier goes through a coupon."""
    methods = []
    if bands and (top := bands[-1]).kind == "delivery":
        bands, minimum = bands[:-1], str(in_money(top.tier.threshold))
        methods.append(_method(top.title(simulated), requires="min_amount", min_amount=minimum, ignore_discounts="yes"))
    if lower := [band for band in bands if band.kind == "delivery"]:
        methods.append(_method(lower[0].title(simulated), requires="coupon"))
    return [*(_coupon(band, simulated) for band in bands), *methods]


def _coupon(band: Band, simulated: bool) -> Json:
    coupon = {
        "code": band.code,
        "description": band.title(simulated),
        "discount_type": "percent" if band.kind == "percent" else "fixed_cart",
        "amount": "0" if band.kind == "delivery" else str(band.value),
        "free_shipping": band.kind == "delivery",
        "individual_use": True,
        "minimum_amount": str(in_money(band.tier.threshold)),
    }
    if band.below:
        coupon["maximum_amount"] = str(in_money(band.below - 1))  # which is inclusive
    return {"method": "POST", "path": _COUPONS, "body": coupon}


def _method(title: str, **settings: str) -> Json:
    body = {"method_id": "free_shipping", "enabled": True, "settings": {"title": title, **settings}}
    return {"method": "POST", "path": _METHODS, "body": body}


def instructions(options: ExportOptions) -> tuple[list[str], str, list[str]]:
    steps = [
        f"Enable coupons, and copy {PLUGIN} into wp-content/mu-plugins. WooCommerce applies no coupon by itself: "
        "without this plugin, only customers who type the code get the discount. Free delivery alone needs no plugin.",
        f"Send the requests under `find` in {FILE}, with a key that can write. Where a path has {{zone_id}}, send it "
        "for each shipping zone in which the menu runs.",
        f"Send `end` with the id of each coupon whose code begins with {PREFIX}-, of each free_shipping method of the "
        "old menu, and of any coupon that was made by hand for it. It deletes them.",
        "Send each request under the shop's `create`.",
    ]
    subtotal = (
        "The cart's subtotal as it is displayed, before coupons and delivery. Under Settings, Tax, prices must be "
        f"entered and displayed in the cart {'including' if options.with_tax else 'excluding'} tax."
    )
    differences = [
        "WooCommerce rounds a percentage to the nearest cent, so it can pay a cent more than the menu.",
        "Free delivery is offered beside the zone's paid methods, and the customer chooses.",
        "A coupon that the customer types replaces the menu's coupon.",
    ]
    return steps, subtotal, differences
