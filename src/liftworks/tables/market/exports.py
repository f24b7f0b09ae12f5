"""The exports of shop systems whose habits are known. Any other log is read by its headers and cells alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from liftworks.tables.sheets.headers import header_key


@dataclass(frozen=True)
class Export:
    """Attributes:
    signs: The headers by which it is known. `a|b` is either.
    columns: Its headers for our names, in place of the usual synonyms. An empty one switches a name off.
    answers: What its user would otherwise be asked, as for `--answer`.
    harmless: Columns that look as if they changed what a row means, and do not.
    about_refunds: Columns that are harmless where another has the amounts that were paid back.
    nets_partial_refunds: Otherwise a partly refunded order keeps the basket that it had at checkout.
    """

    name: str
    signs: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    answers: tuple[str, ...] = ()
    harmless: tuple[str, ...] = ()
    about_refunds: tuple[str, ...] = ()
    nets_partial_refunds: bool = True
    guest: str = ""
    ids_are_emails: bool = False


PLAIN = Export("")
_LINES = ("amounts=line", "discounts=line", "cancels=line")
_ORDERS = ("amounts=order", "discounts=order", "cancels=order")

EXPORTS = (
    Export(
        "Shopify",
        ("Name", "Subtotal", "Lineitem quantity"),
        {
            "order_id": "Name",
            "date": "Created at",
            "shop_id": "",
            "customer_id": "Email",
            "basket": "Subtotal",
            "discount_paid": "Discount Amount",
            "price": "Lineitem price",
            "quantity": "Lineitem quantity",
            "status": "Financial Status",
            "total": "Total",
        },
        # An order that is paid on delivery or by transfer stays pending until then.
        (*_ORDERS, "basket=net", "sale=pending", "sale=due", "sale=(empty)"),
        ("Paid at", "Fulfillment Status", "Lineitem fulfillment status"),
        ("Refunded Amount",),
        nets_partial_refunds=False,
        ids_are_emails=True,
    ),
    Export(
        "Square",
        ("Gross Sales", "Net Sales", "Transaction ID"),
        {"order_id": "Transaction ID", "basket": "Gross Sales", "discount_paid": "Discounts", "sale_id": "Payment ID"},
        (*_LINES, "sale=Event Type:Payment", "refund=Event Type:Refund"),
        ("Itemization Type",),
    ),
    Export(
        "WooCommerce",
        (
            "Order Subtotal Amount|Order Total Amount|Tax Total",
            "Order Total|Order Total Amount|Order Subtotal Amount",
            "billing",
        ),
        {
            "basket": "Order Subtotal Amount|Order Subtotal|Subtotal|Order Total Amount|Order Total",
            "discount_paid": "Cart Discount Amount|Cart Discount|Order Discount|Discount Total|Discount",
            "price": "",
            "quantity": "",
            "total": "Order Total Amount|Order Total",
            "tax": "Order Total Tax Amount|Tax Total",
            "shipping": "Order Shipping Amount|Shipping Total",
        },
        (*_ORDERS, "void=On hold", "void=pending"),  # both await payment
        ("Quantity (- Refund)", "Paid Date", "Completed Date", "Order Total Amount (- Refund)"),
        ("refunds", "Order Refund Amount"),
        guest="0",
    ),
    Export("", ("Order Subtotal|Order Total", "billing"), guest="0"),  # perhaps WooCommerce, by another plugin
    Export(
        "Amazon",
        ("amazon-order-id|order-item-id", "purchase-date", "item-price"),
        {
            "order_id": "amazon-order-id|order-id",
            "customer_id": "buyer-email",
            "basket": "item-price",  # for the line's whole quantity
            "discount_paid": "item-promotion-discount",
            "price": "",
        },
        (*_LINES, "void=order-status:Pending", "sale=item-status:Pending"),
        ("payments-date",),
    ),
    Export(
        "Toast payments",
        ("Payment Id", "Order Id", "Order #", "Amount", "Tip"),
        {"order_id": "Order Id", "date": "Order Date", "basket": "Amount", "refunded": "Refund Amount"},
        (*_LINES, "sale=(empty)", "sale=closed"),
        ("Type", "Card Type", "Refund Tip Amount", "Paid Date"),
        ("Refunded", "Refund Date"),
    ),
    Export(
        "Toast items",
        ("Order Id", "Item Selection Id", "Gross Price", "Net Price"),
        {"order_id": "Order Id", "date": "Order Date", "basket": "Gross Price", "discount_paid": "Discnt|Discount"},
        _LINES,
    ),
    Export(
        "Toast orders",
        ("Order Id", "Order #", "Opened", "Amount", "Voided"),
        {"order_id": "Order Id", "date": "Opened", "basket": "Amount", "discount_paid": "Discount Amount"},
        (*_ORDERS, "basket=net"),
        ("Paid",),
    ),
    Export(
        "Stripe",
        ("Created date (UTC)|Created (UTC)", "Amount", "Currency", "Converted Amount|Amount Refunded"),
        {"order_id": "id", "date": "Created date (UTC)|Created (UTC)", "refunded": "Amount Refunded"},
        (*_LINES, "void=Mode:Test"),
        about_refunds=("Amount Refunded", "Converted Amount Refunded", "Refunded date (UTC)"),
    ),
)


def recognise(headers: list[str]) -> Export:
    keys = set(map(header_key, headers))
    keys |= {"billing" for header in headers if "billing" in header.lower()}
    fits = (each for each in EXPORTS if all(keys & set(map(header_key, sign.split("|"))) for sign in each.signs))
    return next(fits, PLAIN)
