# Deployments for a Prefect work pool whose workers have Krein installed: prefect deploy --all
# Credentials come from those workers' environment. Parameters are stored in clear text.
name: krein

deployments:
  - name: hourly
    entrypoint: krein_flows.flows.update_job
    parameters:
      job: s3://krein/job.toml
    schedules:
      - cron: 0 * * * *
        timezone: UTC
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
    work_pool:
      name: krein
    pull: &in-place
      - prefect.deployments.steps.set_working_directory:
          directory: .

  - name: on-demand
    entrypoint: krein_flows.flows.run_job
    work_pool:
      name: krein
    pull: *in-place
