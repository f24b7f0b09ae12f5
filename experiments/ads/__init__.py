"""A simulated publisher and advertiser."""
