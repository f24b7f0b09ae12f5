"""A column of a `Sheet` to values: money, dates, labels and a model's features."""
