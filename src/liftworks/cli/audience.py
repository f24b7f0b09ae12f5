"""`liftworks audience ...`"""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from liftworks.cli.running import argument, option, run_flow
from liftworks.errors import InputError
from liftworks.files import staged
from liftworks.flows.audience import parameters as p
from liftworks.flows.parameters import OutFolder

app = typer.Typer(no_args_is_help=True, help="Match audiences privately, and screen users.", rich_markup_mode=None)

# Taken, as by every command, and unused: these results do not depend on chance, and secrets never come from a seed.
Seed = Annotated[int, typer.Option(hidden=True)]
PeersCard = Annotated[Path, typer.Option("--card", help="The peer's card, as `party init --card` wrote it.")]
Fingerprint = Annotated[str, typer.Option(help="The peer's, as it told you by another route than its card took.")]


@app.command()
def offer(
    card: PeersCard,
    fingerprint: Fingerprint,
    out: Annotated[Path, typer.Option(help="The contract's file, to send to the publisher with your card.")],
    targeting: Annotated[Path | None, typer.Option(help="A file of the users to reach.")] = None,
    non_targeting: Annotated[Path | None, typer.Option(help="A file of the users to block.")] = None,
    ids: Annotated[Literal["auto", "raw", "google", "meta", "uid2"], option(p.Ids)] = "auto",
    region: Annotated[str, option(p.Region)] = "",
    min_size: Annotated[int, option(p.MinSize)] = 100,
    max_ids: Annotated[
        int, typer.Option(help="The most ids on any list, and so the most guesses in a run.")
    ] = 10_000_000,
    days: Annotated[float, typer.Option(help="The contract expires after so many days.")] = 30,
    runs: Annotated[int, typer.Option(help="How often the match may run.")] = 10,
) -> None:
    """As the advertiser, trust a publisher, grant it your lists' ids, and sign a contract for a match."""
    from liftworks.jobs import contracts
    from liftworks.jobs.audiences import checked
    from liftworks.jobs.contracts import descriptions
    from liftworks.jobs.entries import PartyCard, read
    from liftworks.jobs.language.program import MAX_IDS, Limits
    from liftworks.jobs.match import invitation
    from liftworks.jobs.party import Party

    party, peer, out = Party.open(), read(PartyCard, card.expanduser()), out.expanduser()
    files = {part: file for part, file in (("targeting", targeting), ("non_targeting", non_targeting)) if file}
    if out.exists():
        try:
            contracts.load(out)
        except InputError:
            raise InputError(f"{out} exists, and is no contract. Choose another file for --out.") from None
    if not 1 <= max_ids <= MAX_IDS:
        raise InputError(f"--max-ids must be from 1 to {MAX_IDS:,}, not {max_ids:,}.")
    names = {part: invitation.table_name(part, peer) for part in files}
    users = invitation.table_name("users", party.card)
    plan, _ = checked({"users": users, **names, "ids": ids, "region": region, "min_size": min_size})
    with staged(out.parent), invitation.rollback_on_failure(party):  # an unwritable place is refused before signing
        contract = invitation.offer(party, peer, fingerprint, files, plan, Limits(ids=max_ids), days, runs)
    contracts.save(contract, out)
    print(descriptions.explanation(contract), end="\n\n")
    print(f"Signed {contract}. Send {out} and your card to {peer.name}, for `liftworks audience accept`.")
    print(f"When it comes back, run `liftworks job sign {shlex.quote(str(out))}`, and then `liftworks party serve`.")


@app.command()
def accept(
    file: Annotated[Path, typer.Argument(metavar="CONTRACT", help="The advertiser's offer. Your signature is added.")],
    card: PeersCard,
    fingerprint: Fingerprint,
    publisher: Annotated[Path, typer.Option(help="A file of your users.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask, even at a terminal.")] = False,
) -> None:
    """As the publisher, trust an advertiser, register your users, and sign its offer of a match."""
    from liftworks.cli.job import sign
    from liftworks.jobs import contracts
    from liftworks.jobs.entries import PartyCard, read
    from liftworks.jobs.match import invitation
    from liftworks.jobs.party import Party

    peer, contract = read(PartyCard, card.expanduser()), contracts.load(file.expanduser())
    with invitation.rollback_on_failure(party := Party.open()):
        invitation.prepare_to_accept(party, peer, fingerprint, contract, publisher)
        sign(file, yes)
    print(f"Once {peer.name} has it and is serving, run `liftworks job run {shlex.quote(str(file))} --out results`.")


@app.command()
def match(
    publisher: Annotated[str, option(p.Publisher)],
    out: Annotated[str, option(OutFolder)],
    targeting: Annotated[str, option(p.Targeting)] = "",
    non_targeting: Annotated[str, option(p.NonTargeting)] = "",
    protocol: Annotated[Literal["auto", "ecdh", "kkrt", "matcher"], option(p.Protocol)] = "auto",
    ids: Annotated[Literal["auto", "raw", "google", "meta", "uid2"], option(p.Ids)] = "auto",
    region: Annotated[str, option(p.Region)] = "",
    min_size: Annotated[int, option(p.MinSize)] = 100,
    peer: Annotated[str, option(p.Peer)] = "",
    matcher: Annotated[str, option(p.Matcher)] = "",
    name: Annotated[str, option(p.Name)] = "",
    false_positive_rate: Annotated[float, option(p.FalsePositiveRate)] = 1e-6,
    expiry_days: Annotated[int, option(p.ExpiryDays)] = 30,
    megabits: Annotated[float, option(p.Megabits)] = 1000,
    seed: Seed = 0,
) -> None:
    """Find the publisher's users on an advertiser's lists, privately, and keep them as filters."""
    parameters = {key: value for key, value in locals().items() if key != "seed"}
    if not publisher.strip():  # an unset shell variable must not run on the simulated sample
        raise InputError("--publisher is empty. Give the publisher's list of users.")
    run_flow("audience.match:match", parameters, preload="liftworks.tasks.audience.matching")


@app.command()
def screen(
    audience: Annotated[str, argument(p.AudienceFolder, "DIR")],
    users: Annotated[str, argument(p.Users, "IDS")],
    out: Annotated[str, option(p.Verdicts)],
    rule: Annotated[Literal["auto", "targeted", "unblocked", "paper"], option(p.Rule)] = "auto",
    seed: Seed = 0,
) -> None:
    """Say of each user in a list whether the advertiser's ads may be shown to them."""
    parameters = {"audience": audience, "users": users, "out": out, "rule": rule}
    run_flow("audience.screen:screen", parameters, preload="liftworks.tasks.audience.screening")
