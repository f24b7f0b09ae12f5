"""The document that parties sign. It is a JSON file that holds no secret, and goes between them by any route."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from pydantic import AwareDatetime, Field

from liftworks.jobs import documents
from liftworks.jobs.contracts.signatures import digest
from liftworks.jobs.language.program import Program
from liftworks.jobs.plans import Digest, Frozen, Member, Name

FORMAT = 1
MAX_DAYS = 3650
MAX_RUNS = 1_000_000
SHORT = 12  # digits of an id that people see

Moment = Annotated[AwareDatetime, Field(gt=datetime(2000, 1, 1, tzinfo=UTC), lt=datetime(3000, 1, 1, tzinfo=UTC))]


class ContractTerms(Frozen):
    """All that a signature covers."""

    name: Name
    nonce: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]  # so that the same terms can be agreed on again
    members: Annotated[tuple[Member, ...], Field(min_length=2, max_length=3)]
    proposed: Moment
    expires: Moment
    runs: Annotated[int, Field(ge=1, le=MAX_RUNS)]  # of each step
    program_sha256: Digest
    program: Program  # as the proposer compiled it: the tables, columns, masks, settings and limits


class Contract(Frozen):
    format: int = FORMAT
    source: tuple[str, ...]  # the program's lines
    terms: ContractTerms
    signatures: dict[Name, Annotated[str, Field(max_length=128)]]

    @property
    def id(self) -> str:
        return digest(self.terms.model_dump(mode="json"))

    @property
    def text(self) -> str:
        return "\n".join(self.source) + "\n"

    @property
    def unsigned(self) -> list[str]:
        return [member.name for member in self.terms.members if member.name not in self.signatures]

    def __str__(self) -> str:
        return f"contract {self.id[:SHORT]} ({self.terms.name})"


def program_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def load(file: Path) -> Contract:
    """Nothing is verified yet but its form."""
    remedy = "Get it again from the party that sent it, or from `liftworks job propose`."
    return documents.read(Contract, file, "a contract", remedy)


def save(contract: Contract, file: Path) -> None:
    documents.write(contract, file)
