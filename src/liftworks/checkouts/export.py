"""Writes a system's files, and the README.txt that says how to load them."""

import textwrap
from pathlib import Path

from liftworks.checkouts import medusa, shopify, table, woocommerce
from liftworks.checkouts.options import ExportOptions
from liftworks.checkouts.selection import Selection
from liftworks.errors import InputError
from liftworks.files import staged
from liftworks.tiers import describe

SYSTEMS = {"shopify": shopify, "woocommerce": woocommerce, "medusa": medusa, "csv": table}
README, HEADING = "README.txt", "Menus from liftworks for "


def write_export(selection: Selection, options: ExportOptions, folder: Path) -> list[Path]:
    system = SYSTEMS[options.to]
    _check_that_it_is_ours(folder, system.FILE)
    with staged(folder) as scratch:
        system.write(scratch, selection, options)
        (scratch / README).write_text(_readme(selection, options), encoding="utf-8")
        names = sorted(file.name for file in scratch.iterdir())
    return [folder / name for name in names]


def summary(selection: Selection, options: ExportOptions) -> list[str]:
    system, ended = SYSTEMS[options.to], sum(not menu for menu in selection.menus.values())
    lines = ["These menus are SIMULATED. Do not run them in a real shop."] if selection.simulated else []
    lines.append(f"Shops with a new menu: {len(selection.menus) - ended:,}. Shops that only end theirs: {ended:,}.")
    if selection.tests_left_out:
        lines.append(
            f"Shops left out because their status is test: {selection.tests_left_out:,}. Run a trial of those, or "
            "export them with --include-tests."
        )
    return [*lines, f"The subtotal that counts: {system.instructions(options)[1]}"]


def _check_that_it_is_ours(folder: Path, name: str) -> None:
    """Only an earlier export is replaced. README.txt is a name that anybody may have used."""
    readme = folder / README
    if readme.is_file() and readme.read_bytes().startswith(HEADING.encode()):
        return
    if taken := [file for file in (readme, folder / name) if file.is_file()]:
        raise InputError(f"{taken[0]} is not from an earlier export, and would be replaced. Choose another --out.")


def _readme(selection: Selection, options: ExportOptions) -> str:
    system = SYSTEMS[options.to]
    steps, _, differences = system.instructions(options)
    scope = "Steps" if options.to == "csv" else "Steps, in each shop's own store"
    steps = [*steps, "Try a basket at each threshold, and one a cent below. Only the highest tier reached may pay."]
    sections = [
        [HEADING + system.NAME],
        *([line] for line in summary(selection, options)),
        [scope, *(f"{number}. {step}" for number, step in enumerate(steps, 1))],
        ["What differs from the menu", *(f"-  {each}" for each in differences)] * bool(differences),
        ["Menus", *(f"-  {shop!r}: {describe(menu)}" for shop, menu in selection.menus.items())],
    ]
    return "\n\n".join("\n".join(map(_wrapped, section)) for section in sections if section) + "\n"


def _wrapped(line: str) -> str:
    indent = "   " if line[0] in "-123456789" else ""
    return textwrap.fill(line, 100, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
