# The deployments that `liftworks up` serves. `prefect deploy --all` applies them to a team's own server.
# With its input left empty, a run uses a small simulated sample, and a scheduled one waits.
# The UI lists ten to a page, by name, and `recommend-menus` must stay on the first.
name: liftworks
pull: []

definitions:
  pool: &pool
    name: liftworks

deployments:
  - name: recommend-menus
    entrypoint: liftworks.flows.recommend.recommend
    work_pool: *pool

  - name: prepare-data
    entrypoint: liftworks.flows.campaigns.prepare.prepare
    work_pool: *pool

  - name: train-dmcnet
    entrypoint: liftworks.flows.campaigns.train.train
    work_pool: *pool

  - name: tune-dmcnet
    entrypoint: liftworks.flows.campaigns.train.tune
    work_pool: *pool

  - name: score-offers
    entrypoint: liftworks.flows.campaigns.score.score
    work_pool: *pool

  - name: forecast-menus
    entrypoint: liftworks.flows.campaigns.forecast.forecast
    work_pool: *pool

  - name: export-menus
    entrypoint: liftworks.flows.campaigns.export.export
    work_pool: *pool

  - name: retrain-weekly
    entrypoint: liftworks.flows.campaigns.retrain.retrain
    work_pool: *pool
    parameters:
      out: weekly-menus
    concurrency_limit: 1
    schedules:
      - cron: "0 3 * * 1"
        timezone: UTC
        slug: mondays

  - name: design-trial
    entrypoint: liftworks.flows.ab.design.design
    work_pool: *pool

  - name: evaluate-trial
    entrypoint: liftworks.flows.ab.evaluate.evaluate
    work_pool: *pool

  - name: monitor-trial-daily
    entrypoint: liftworks.flows.ab.monitor.monitor
    work_pool: *pool
    concurrency_limit: 1
    schedules:
      - cron: "0 6 * * *"
        timezone: UTC
        slug: mornings

  - name: match-audience
    entrypoint: liftworks.flows.audience.match.match
    work_pool: *pool

  - name: screen-users
    entrypoint: liftworks.flows.audience.screen.screen
    work_pool: *pool

  - name: train-feddnn
    entrypoint: liftworks.flows.ctr.train.train
    work_pool: *pool

  - name: tune-feddnn
    entrypoint: liftworks.flows.ctr.train.tune
    work_pool: *pool

  - name: predict-clicks
    entrypoint: liftworks.flows.ctr.predict.predict
    work_pool: *pool

  - name: retrain-feddnn-weekly
    entrypoint: liftworks.flows.ctr.retrain.retrain
    work_pool: *pool
    concurrency_limit: 1
    schedules:
      - cron: "0 3 * * 2"
        timezone: UTC
        slug: tuesdays

  - name: report-conversions
    entrypoint: liftworks.flows.conversions.measure.measure
    work_pool: *pool

  - name: run-job
    entrypoint: liftworks.flows.job.run
    work_pool: *pool

  - name: demo
    entrypoint: liftworks.flows.demo.demo
    work_pool: *pool
