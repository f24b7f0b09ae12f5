"""Parties, and the jobs that they run together.

A `party` has an identity, trusted peers and a catalogue of tables. A job is a typed plan and the parties to it
(`plans`). In `runtime`, one party starts it (`client`) and the others serve it (`server`), or `local` does both.
Each passes the job through `authorise`, which needs a signed contract (`contracts`) whose program (`language`) compiles
to that very plan, and grants (`catalogue`) for its columns. Only then does it run its own side, in a child process
(`supervision`, `side`). The party holds the keys and the TLS connections, and passes messages to and from its child.

To add a kind of plan, write a light module and list it in `plans.MODULES`. It is then a step of the language:

    class Count(Plan):                       # frozen, and all that the peer is told
        kind = "count"
        sides: ClassVar = {PUBLISHER: "some.module:ask", ADVERTISER: "some.module:answer"}  # imported in the child
        inputs: ClassVar = {"table": ADVERTISER}   # so a program says count(acme.table("t"), ids="google")

        table: Name
        ids: Literal["raw", "google"] = "raw"      # a contract fixes every field, unless it is listed in `free`

        def disclosure(self, names):               # for `job explain`
            return Disclosure("It counts rows.", {PUBLISHER: ["Their number."], ADVERTISER: ["Nothing."]})

    PLANS = [Count]

    def answer(plan: Count, side: Side) -> dict[str, Any]:   # the result is JSON, and stays with its own party
        rows = read(side.tables[plan.table])  # by `read_pieces` or a reader on it, which applies the masks
        side.progress(0.5, "counting")
        side.play(some_role(rows))           # or side.links[PUBLISHER].send(...) and .receive()
        return {"rows": len(rows)}

Then run it, with both sides' files, or against a peer's server under a contract:

    run_locally(Count(table="t"), {ADVERTISER: {"t": path}}, out=folder, listener=listener)[PUBLISHER].result
    start(Party.open(), Count(table="t"), ["acme"], out=folder, listener=listener).result

A side's `InputError` stays with its own party, and the peer hears only that some input could not be used. Raise
`RefusalError` where the words are fit for the peer too. Any other exception is reported by type and place alone, since
its text may quote data; LIFTWORKS_DEBUG=1 keeps the text. In a child, `environment.home()` and the registry are its
party's own. `client.connected` gives a long-lived job's links to the calling process, and the serving side then
answers until `receive` raises `transport.channel.EndedError`.
"""
