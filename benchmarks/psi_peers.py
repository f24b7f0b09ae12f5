"""Runs another PSI library on two id lists, and prints its cost as JSON. `psi.py` starts it."""

import json
import sys
import time
from pathlib import Path


def spu_party(rank: str, path: str, *ports: str) -> dict[str, float]:
    """One of the two parties of SecretFlow's RR22. Rank 0 learns the result."""
    from spu import libspu, psi

    parties = libspu.link.Desc()
    for number, port in enumerate(ports):
        parties.add_party(f"party{number}", f"127.0.0.1:{port}")
    link = libspu.link.create_brpc(parties, int(rank))
    job = psi.PsiExecuteConfig(
        protocol_conf=psi.PsiProtocolConfig(protocol=psi.PsiProtocol.PROTOCOL_RR22, receiver_rank=0),
        input_params=psi.InputParams(path=path, selected_keys=["id"], keys_unique=True),
        output_params=psi.OutputParams(path=f"{path}.matched", disable_alignment=True),
    )
    started = time.process_time()
    report = psi.psi_execute(job, link)
    cost = {"cpu": time.process_time() - started, "matched": report.intersection_count}
    link.stop_link()
    return cost


def openmined(publisher: str, advertiser: str) -> dict[str, float]:
    """Both parties of OpenMined's ECDH, which has no transport of its own."""
    import private_set_intersection.python as psi

    started = time.process_time()
    own, other = (Path(path).read_text().split()[1:] for path in (publisher, advertiser))
    client, server = psi.client.CreateWithNewKey(True), psi.server.CreateWithNewKey(True)
    setup = server.CreateSetupMessage(0.0, len(own), other, psi.DataStructure.RAW)
    matched = client.GetIntersection(setup, server.ProcessRequest(client.CreateRequest(own)))
    return {"cpu": time.process_time() - started, "matched": len(matched)}


if __name__ == "__main__":
    print("\n" + json.dumps({"spu": spu_party, "openmined": openmined}[sys.argv[1]](*sys.argv[2:])))
