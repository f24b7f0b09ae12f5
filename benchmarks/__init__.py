"""Benchmarks. Run each from the checkout as `python -m benchmarks.NAME`; docs/results.md holds their figures."""
