"""Fills the templates. Every value is escaped, since ids and messages come from users' files."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from liftworks.reports import figures
from liftworks.tiers import describe, money

_TEMPLATES = Environment(
    loader=PackageLoader("liftworks.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(change=figures.change)
_TEMPLATES.filters.update(
    amount=figures.amount,
    break_even=figures.break_even,
    brief=figures.brief,
    count=figures.count,
    day=figures.day,
    describe=describe,
    interval=figures.interval,
    money=money,
    orders=figures.orders,
    percent=figures.percent,
    share=lambda share: f"{100 * share:g}%",
)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
