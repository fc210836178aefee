"""Keeps the results of a job up to date as files arrive. Nothing here needs Prefect."""
