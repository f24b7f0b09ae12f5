"""Private measurement: each arm's conversions, from the publisher's clicks and the advertiser's records.

    totals = play(intersection_sum.publisher(clicks, terms), {ADVERTISER: link})

`intersection_sum` is the protocol, and says who learns what. It stands on `intersection` (which records match, and
nothing about whose they are), `windows` (what is matched), `contributions`, `caps` and `packing` (what is summed) and
`noise`. `non_targeting` counts the clicks of listed users in the same way.
"""
