"""Loads a CSV export into django-oscar, on SQLite in memory, and prints what its checkout charges for some baskets.

    liftworks campaigns export menus.csv --to csv --out checkout
    python oscar_checkout.py checkout/discount_rules.csv baskets.csv

baskets.csv has a row for each line of a basket: basket_id, shop_id, price, quantity, and the basket's delivery fee.
"""

# ruff: noqa: E402 (Django's models can be imported only once it is set up)

import csv
import sys
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

import django
import oscar.defaults
from django.apps import apps
from django.conf import settings
from django.core.management import call_command

settings.configure(
    **{name: value for name, value in vars(oscar.defaults).items() if name.startswith("OSCAR_")},
    INSTALLED_APPS=oscar.INSTALLED_APPS,
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    HAYSTACK_CONNECTIONS={"default": {"ENGINE": "haystack.backends.simple_backend.SimpleEngine"}},
)
django.setup()

from oscar.apps.basket.models import Basket
from oscar.apps.catalogue.models import Product, ProductClass
from oscar.apps.offer import benefits
from oscar.apps.offer.applicator import Applicator
from oscar.apps.offer.models import Benefit, Condition, ConditionalOffer, Range
from oscar.apps.partner.models import Partner, StockRecord
from oscar.apps.partner.strategy import Default
from oscar.apps.shipping.methods import FixedPrice
from oscar.apps.shipping.repository import Repository


class PercentRoundedDown(benefits.AbsoluteDiscountBenefit):
    """Oscar's own percentage leaves fractions of a cent on each line, and rounds the total to the nearest."""

    class Meta:
        app_label, proxy = "offer", True

    def apply(self, basket, condition, offer, **kwargs):
        lines = self.get_applicable_lines(offer, basket)
        subtotal = sum(price * line.quantity_without_offer_discount(offer) for price, line in lines)
        return super().apply(basket, condition, offer, discount_amount=self.round(subtotal * self.value / 100))


class FreeDelivery(benefits.ShippingPercentageDiscountBenefit):
    """Oscar's own uses up only the threshold's worth of items, and the rest could earn a lower tier as well."""

    class Meta:
        app_label, proxy = "offer", True

    def apply(self, basket, condition, offer, **kwargs):
        for line in basket.all_lines():
            line.consume(line.quantity, offer=offer)
        return benefits.SHIPPING_DISCOUNT


class WholeBasket:
    """The range of every offer, since each basket here is one shop's."""

    def contains_product(self, product):
        return True


def load(rules):
    """Each shop's offers, highest first. One that applies uses up the whole basket, so `below` is not needed."""
    everything, offers = Range.objects.create(name="All", proxy_class=f"{__name__}.WholeBasket"), defaultdict(list)
    for rule in (rule for rule in rules if rule["code"]):
        threshold, value = Decimal(rule["threshold"]), Decimal(rule["discount"])
        reward = {
            "amount": {"type": Benefit.FIXED, "value": value},
            "percent": {"proxy_class": f"{__name__}.PercentRoundedDown", "value": value},
            "delivery": {"proxy_class": f"{__name__}.FreeDelivery", "value": Decimal(100)},
        }[rule["kind"]]
        offer = ConditionalOffer.objects.create(
            name=f"{rule['shop_id']} {rule['code']}",
            condition=Condition.objects.create(range=everything, type=Condition.VALUE, value=threshold),
            benefit=Benefit.objects.create(range=everything, **reward),
            exclusive=True,
            priority=int(100 * threshold),
            max_basket_applications=1,
        )
        offers[rule["shop_id"]].append(offer)
    return {shop: sorted(each, key=lambda offer: -offer.priority) for shop, each in offers.items()}


def stock(prices):
    """A product at each price."""
    goods, partner = ProductClass.objects.create(name="Goods", track_stock=False), Partner.objects.create(name="Stock")
    products = Product.objects.bulk_create(Product(title=f"Item at {price}", product_class=goods) for price in prices)
    records = StockRecord.objects.bulk_create(
        StockRecord(product=product, partner=partner, partner_sku=price, price=Decimal(price))
        for product, price in zip(products, prices, strict=True)
    )
    return dict(zip(prices, records, strict=True))


def charge(lines, records, offers):
    """What the customer pays for the items, and for delivery."""
    basket, shipping, fee = Basket.objects.create(), Repository(), Decimal(lines[0]["delivery"])
    basket.strategy, shipping.methods = Default(), [FixedPrice(fee, fee)]
    for number, line in enumerate(lines):
        record, quantity = records[line["price"]], int(line["quantity"])
        basket.lines.create(line_reference=number, product=record.product, stockrecord=record, quantity=quantity)
    Applicator().apply_offers(basket, offers)
    return basket.total_incl_tax, shipping.get_default_shipping_method(basket).calculate(basket).incl_tax


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    settings.MIGRATION_MODULES = dict.fromkeys(apps.app_configs)  # the tables are made straight from the models
    call_command("migrate", run_syncdb=True, verbosity=0)
    offers, rows, baskets = load(rows_of(sys.argv[1])), rows_of(sys.argv[2]), defaultdict(list)
    for row in rows:
        baskets[row["basket_id"]].append(row)
    records, output = stock(sorted({row["price"] for row in rows})), csv.writer(sys.stdout, lineterminator="\n")
    output.writerow(["basket_id", "items", "delivery"])
    for name, lines in baskets.items():
        amounts = charge(lines, records, offers.get(lines[0]["shop_id"], []))
        output.writerow([name, *(f"{amount:.2f}" for amount in amounts)])
