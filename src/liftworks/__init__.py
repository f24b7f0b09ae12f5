"""Campaign menus that raise a marketplace's sales."""
