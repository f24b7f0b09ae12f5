"""The flow behind `liftworks demo`: the whole product on a simulated market."""

from prefect import flow

from liftworks.flows import checks
from liftworks.flows import parameters as p
from liftworks.flows.recommend import recommend
from liftworks.tasks.telling import Outcome

SHOPS, WEEKS = 24, 16


@flow(name="demo")
def demo(out: p.OutFolder = "liftworks-demo", seed: p.Seed = 0) -> Outcome:
    """Simulate a market, learn from its logs, recommend menus, and check them against the simulator's truth."""
    folder = checks.output_path(out)
    checks.model_and_seed("", seed)
    from liftworks.tasks.simulation import judge_menus, simulate

    market = {"shops": SHOPS, "weeks": WEEKS, "seed": seed}
    data = simulate(market, folder / "simulated-market")
    menus = recommend(str(data), str(folder), seed=seed)
    truth = judge_menus(market, folder / "menus.csv")
    return Outcome([*menus.lines, truth], [data, *menus.files], menus.model, menus.version)
