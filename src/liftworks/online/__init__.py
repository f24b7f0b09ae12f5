"""What stands behind the web app, as plain Python. The flows and the app share it through `online` under the home.

Sellers: `publications` holds the live menus, `custom_menus` and `valuation_worker` judge a seller's own, `adoptions`
records what they choose, and `menu_trials` enters a trial.

`calendars` says which menu a shop runs on a day. `quotes` applies that to a basket, and `history` brings it into the
next run's data.

Ads: `serving_config` says who advertises, `champions` keeps their filters and models loaded (`loaded_advertisers`),
`federation` holds the link to each, and `conversion_rates` follows their measured CVRs. `ranking` answers a request,
and `events` logs what was served, with each user's `identities` sealed.
"""
