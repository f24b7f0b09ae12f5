"""A party, and the plans that it carries out with a peer."""
