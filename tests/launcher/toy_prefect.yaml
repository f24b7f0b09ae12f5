pull: []
deployments:
  - name: nightly
    entrypoint: toy_flows.count
    parameters: {tasks: 3, out: nightly.txt}
    schedules:
      - {cron: "0 3 29 2 *", timezone: UTC, slug: nightly}
    concurrency_limit: {limit: 1, collision_strategy: ENQUEUE}
    work_pool: {name: liftworks}
  - name: manual
    entrypoint: toy_flows.linger
    work_pool: {name: liftworks}
  - name: manual
    entrypoint: toy_flows.busy
    work_pool: {name: liftworks}
