"""Any file to a `Sheet` of cells under our own column names, whole or in pieces."""
