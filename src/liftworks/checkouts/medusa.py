"""Automatic promotions, for Medusa's admin API."""

from pathlib import Path

from liftworks.checkouts.bands import PREFIX, Band, Json, in_money, write_requests
from liftworks.checkouts.options import ExportOptions
from liftworks.checkouts.selection import Selection

NAME, FILE = "Medusa", "medusa.json"

_PROMOTIONS = "/admin/promotions"
_ENDING = {
    "find": {"method": "GET", "path": f"{_PROMOTIONS}?q={PREFIX}-"},
    "end": {"method": "DELETE", "path": f"{_PROMOTIONS}/{{id}}"},
}


def write(folder: Path, selection: Selection, options: ExportOptions) -> None:
    def requests(bands: list[Band]) -> list[Json]:
        bodies = (_promotion(band, options, selection.simulated) for band in bands)
        return [{"method": "POST", "path": _PROMOTIONS, "body": body} for body in bodies]

    write_requests(folder / FILE, selection, _ENDING, requests)


def _subtotal(options: ExportOptions) -> str:
    """Both are before any discount. `item_total` is after them, so a tier would undo its own condition."""
    return "original_item_total" if options.with_tax else "item_subtotal"


def _promotion(band: Band, options: ExportOptions, simulated: bool) -> Json:
    is_delivery, bounds = band.kind == "delivery", {"gte": band.tier.threshold, "lt": band.below}
    return {
        "code": band.code,
        "type": "standard",
        "status": "active",
        "is_automatic": True,
        "is_tax_inclusive": options.with_tax and not is_delivery,  # which Medusa waives before tax
        "application_method": {
            "type": "fixed" if band.kind == "amount" else "percentage",
            "target_type": "shipping_methods" if is_delivery else "order",
            "allocation": "across",
            "value": 100 if is_delivery else float(band.value),
            "currency_code": options.currency.lower(),
        },
        "rules": [
            {"attribute": _subtotal(options), "operator": operator, "values": [str(in_money(cents))]}
            for operator, cents in bounds.items()
            if cents is not None
        ],
        "metadata": {"title": band.title(simulated)},
    }


def instructions(options: ExportOptions) -> tuple[list[str], str, list[str]]:
    steps = [
        f"Send `find` in {FILE} to the store's admin API.",
        f"Send `end` with the id of each promotion whose code begins with {PREFIX}-, and of any that was made by hand "
        "for the old menu. It deletes the promotion.",
        "Send each request under the shop's `create`.",
    ]
    subtotal = (
        f"The cart's {_subtotal(options)}: its items {'with' if options.with_tax else 'before'} tax, before any "
        f"discount and delivery. Only carts in {options.currency.upper()} get the menu."
    )
    differences = [
        "Medusa does not round a percentage down, so it can pay up to a cent more than the menu.",
        "Free delivery waives any shipping option.",
        "The store's other promotions are paid as well as the menu.",
    ]
    return steps, subtotal, differences
