"""Tasks that read order logs, train DMCNet and recommend menus."""
