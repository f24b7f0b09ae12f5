"""The parameters of the click model's flows, each described once for the Prefect UI and the command line."""

from typing import Annotated, Literal

from liftworks.flows.parameters import described

Publisher = Annotated[
    str,
    described(
        "The publisher's impressions: a file or, with a peer, a registered table. "
        "In the UI, leaving both tables empty uses a simulated sample."
    ),
]
Advertiser = Annotated[
    str, described("The advertiser's features, a row a user: a file or, with a peer, a table of its.")
]
Peer = Annotated[str, described("A trusted advertiser whose server holds its table. Empty runs both sides here.")]
Model = Annotated[
    str, described("The model's name in the registry. In the UI, empty names it after the publisher's table.")
]

Label = Annotated[str, described("The publisher's column that says whether the ad was clicked.")]
PositiveOnly = Annotated[
    bool, described("Rows without a click are unlabelled, and may be clicks that went unrecorded.")
]
Prior = Annotated[float | None, described("The true click rate, such as 0.02. Unset is the rate in the table.")]
Encryption = Annotated[
    Literal["seal", "paillier", "none"],
    described("How the interactive layer is encrypted. paillier is far slower than seal, and none hides nothing."),
]
Categorical = Annotated[
    list[str] | None, described("Columns of either party whose numbers name categories. Commas may stand between them.")
]
Epochs = Annotated[int, described("The most passes over the rows. Training stops sooner once it no longer gains.")]
BatchSize = Annotated[int, described("The most rows in one exchange between the parties.")]
EmbeddingNoise = Annotated[
    float, described("The least noise on the advertiser's features, as a share of an embedding's length. It adds more.")
]
MaxLeakage = Annotated[
    float,
    described(
        "The largest share of the advertiser's features that the publisher may be able to rebuild. 1 is no limit."
    ),
]
MaxLeakageNow = Annotated[
    float | None,
    described("The largest share of the advertiser's features that may be rebuilt. Unset is the training's."),
]
Cut = Annotated[
    int | None, described("How many numbers the advertiser sends a user. Unset lets it choose. The paper has 64.")
]
LabelEpsilon = Annotated[
    float,
    described("The differential privacy of each label, which is flipped by chance. Less is safer; 20 flips none."),
]
GradientNoise = Annotated[
    float, described("Noise that hides the labels, as a multiple of the gap between the classes' gradients.")
]
Bottom = Annotated[str, described("The widths of each side's bottom network.")]
Interactive = Annotated[int, described("The width of the interactive layer.")]
Top = Annotated[str, described("The widths of the publisher's top network.")]
Seed = Annotated[
    int, described("Fixes the split, the batches and the publisher's start. Noise is secret, so runs differ a little.")
]
Trials = Annotated[
    int, described("How many settings to try, each in a whole training. A stored study resumes up to this number.")
]
OutFile = Annotated[str, described("The file for the chances. From the UI, a relative one is under HOME/results.")]
