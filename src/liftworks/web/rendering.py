"""Fills the pages. Every value is escaped, since shops' ids come from users' files."""

from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse

from liftworks.online.quotes import quote
from liftworks.reports import figures
from liftworks.tiers import describe, money, reward_in_words


def roughly(cents: float) -> str:
    """A forecast's size, without the digits that it cannot vouch for."""
    size = abs(cents)
    return money(round(size, -1) if size < 1000 else round(float(f"{size:.3g}"), -2))


_TEMPLATES = Environment(
    loader=PackageLoader("liftworks.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(
    break_even=figures.break_even,
    count=figures.count,
    day=figures.day,
    describe=describe,
    money=money,
    percent=figures.percent,
    quote=quote,
    reward=reward_in_words,
    roughly=roughly,
)


def page(template: str, status: int = 200, **values: object) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(template).render(values), status)


@cache
def stylesheet() -> str:
    """The reports' style, and then the app's own."""
    sheets = files("liftworks.reports") / "templates/page.css", files("liftworks.web") / "static/app.css"
    return "\n".join(sheet.read_text(encoding="utf-8") for sheet in sheets)
