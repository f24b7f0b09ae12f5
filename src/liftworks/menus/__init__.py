"""Menus: their rules, and the search for the best ones."""
