"""A marketplace's tables, from its log and its campaigns to one `Dataset`; and tables of menus and of shops."""
