"""One run of a job: its plan, its stages and its summary. Nothing here needs Prefect."""
