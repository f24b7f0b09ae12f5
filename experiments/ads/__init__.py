"""A simulated publisher and advertiser whose truth is known, for the demo, the samples and the tests."""

from liftworks.experiments.ads.market import AdFiles, AdMarket

__all__ = ["AdFiles", "AdMarket"]
