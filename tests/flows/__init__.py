"""A package, so that the platform that these tests share stops after the last of them."""
