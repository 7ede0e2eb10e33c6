# Nightly runs on a Prefect work pool; see docs/nightly.md. Set `config` and the schedule below. Then, in this folder and
# with PREFECT_API_URL set:
#
#   prefect work-pool create evaluation --type process --overwrite
#   prefect deploy --all
#   prefect worker start --pool evaluation
#
# The pool's workers need Discordant installed, and must reach the config, the predictions and the store.

name: discordant
pull: []  # the flow comes from the installed package, so there is no code to fetch

deployments:
  - name: sentiment
    entrypoint: discordant.flows.nightly_on_prefect.nightly_flow
    parameters:
      config: /srv/evaluation/nightly.toml  # absolute, since a worker runs in a temporary folder
    schedules:
      - cron: "0 2 * * *"
        timezone: Europe/Berlin  # the same as in the config's [schedule], by which a run finds its date
    concurrency_limit: 1
    work_pool:
      name: evaluation
