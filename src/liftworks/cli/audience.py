"""`liftworks audience ...`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from liftworks.cli.flags import Flags, flags_of, option_of
from liftworks.cli.running import flow_runner
from liftworks.errors import InputError
from liftworks.files import staged
from liftworks.flows.audience.settings import MatchSettings, ScreenSettings
from liftworks.id_options import Profile
from liftworks.jobs.match.plan import MatchOptions

app = typer.Typer(no_args_is_help=True, help="Match audiences privately, and screen users.", rich_markup_mode=None)

DEFAULTS = MatchOptions()

PeersCard = Annotated[Path, typer.Option("--card", help="The peer's card, as `party init --card` wrote it.")]
Fingerprint = Annotated[str, typer.Option(help="The peer's, as it told you by another route than its card took.")]


@app.command()
def offer(
    card: PeersCard,
    fingerprint: Fingerprint,
    out: Annotated[Path, typer.Option(help="The contract's file, to send to the publisher with your card.")],
    targeting: Annotated[Path | None, typer.Option(help="A file of the users to reach.")] = None,
    non_targeting: Annotated[Path | None, typer.Option(help="A file of the users to block.")] = None,
    ids: Annotated[Profile, option_of(MatchOptions, "ids")] = DEFAULTS.ids,
    region: Annotated[str, option_of(MatchOptions, "region")] = DEFAULTS.region,
    min_size: Annotated[int, option_of(MatchOptions, "min_size")] = DEFAULTS.min_size,
    reuse_days: Annotated[int, option_of(MatchOptions, "reuse_days")] = DEFAULTS.reuse_days,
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
    settings = {"ids": ids, "region": region, "min_size": min_size, "reuse_days": reuse_days}
    plan, _ = checked({"users": users, **names, **settings})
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
@flags_of(MatchSettings)
def match(flags: Flags) -> None:
    """Find the publisher's users on an advertiser's lists, privately, and keep them as filters."""
    with flow_runner() as run:
        import liftworks.tasks.audience.matching  # noqa: F401
        from liftworks.flows.audience.match import match

        run(match, flags)


@app.command()
@flags_of(ScreenSettings)
def screen(flags: Flags) -> None:
    """Say of each user in a list whether the advertiser's ads may be shown to them."""
    with flow_runner() as run:
        import liftworks.tasks.audience.screening  # noqa: F401
        from liftworks.flows.audience.screen import screen

        run(screen, flags)
