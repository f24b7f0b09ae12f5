"""Menus as each checkout takes them. Nothing here calls a shop.

`selection` picks the menus to apply, `bands` restates a menu as ranges of subtotals, and `export` writes the files.
Each system is a module with `NAME`, `FILE`, `write` and `instructions`.
"""
