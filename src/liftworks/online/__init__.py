"""What stands behind the web app, as plain Python. The flows and the app share it through `online` under the home.

Sellers: `publications` holds the live menus, `own_menus` and `valuer` judge a seller's own, `adoptions` records what
they choose, and `history` brings that into the next run's data.

Ads: `lineup` says who advertises, `champions` keeps the `incumbent` filters and models loaded as `served`,
`federation` holds the link to each, `ranking` answers a request, and `events` logs what was served.
"""
