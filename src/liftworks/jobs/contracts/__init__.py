"""Signed agreements to run a program, and each party's record of what ran. docs/jobs.md is the manual.

    contract = propose(news, read_source(Path("audience.job")), name="audience", days=30, runs=10)
    contract = sign(acme, contract)   # on acme's machine, from a copy that `save` wrote and `load` read
    keep(news, contract)              # so that news holds acme's signature too

`contract` is the document, `checks` what each party verifies for itself, `storage` the copies that it keeps, and
`signing` the acts above. `lookup` looks for the contract of a run, and drafts a program when there is none.
"""

from liftworks.jobs.contracts.contract import Contract, load, save
from liftworks.jobs.contracts.signing import agree, keep, propose, revoke, sign

__all__ = ["Contract", "agree", "keep", "load", "propose", "revoke", "save", "sign"]
