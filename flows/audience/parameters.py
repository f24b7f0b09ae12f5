"""The parameters of `match` and `screen`, each described once for the Prefect UI and the command line."""

from typing import Annotated, Literal

from liftworks.flows.parameters import described

Publisher = Annotated[
    str,
    described(
        "The publisher's users: a file of ids or, with a peer, a registered table. "
        "In the UI, leaving all three lists empty matches a simulated sample."
    ),
]
Targeting = Annotated[str, described("Users whom the advertiser wants: a file of ids or, with a peer, a table of its.")]
NonTargeting = Annotated[
    str, described("Users whom the advertiser does not want: a file of ids or, with a peer, a table of its.")
]
Protocol = Annotated[
    Literal["auto", "ecdh", "kkrt", "matcher"],
    described("auto picks the faster of ecdh and kkrt. matcher needs a third party that colludes with neither side."),
]
Ids = Annotated[
    Literal["auto", "raw", "google", "meta", "uid2"],
    described(
        "How e-mail addresses and phone numbers are normalised. auto ignores letter case and punctuation, "
        "raw only trims spaces, and the rest are the platforms' rules."
    ),
]
Region = Annotated[str, described("The country, such as US, of phone numbers that have no country code.")]
MinSize = Annotated[int, described("A shorter list is refused, and a smaller targeting match gets no filter.")]
Peer = Annotated[str, described("A trusted advertiser whose server holds its lists. Empty runs both sides here.")]
Matcher = Annotated[str, described("With a peer and the protocol matcher: the trusted third party.")]
Name = Annotated[str, described("The audience's name in the registry. Empty names it after the advertiser's list.")]
FalsePositiveRate = Annotated[float, described("The chance that a filter holds a user who was not matched.")]
ExpiryDays = Annotated[int, described("After so many days the filters pass nobody.")]
Megabits = Annotated[float, described("The speed of the link between the parties, for the estimates.")]

AudienceFolder = Annotated[
    str,
    described(
        "The folder that a match wrote. From the UI, a relative one is under HOME/results. "
        "In the UI, leaving this and the users empty screens a simulated sample."
    ),
]
Users = Annotated[str, described("A file of the ids to screen.")]
Verdicts = Annotated[str, described("The file for the verdicts. From the UI, a relative one is under HOME/results.")]
Rule = Annotated[
    Literal["auto", "targeted", "unblocked", "paper"],
    described("Who passes. auto is targeted if the match had a targeting list, and otherwise unblocked."),
]
