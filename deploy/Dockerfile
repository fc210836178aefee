# One image for the scheduler, the workers and the flow, which must all have the same Krein.
# From the repository's root: docker build --file deploy/Dockerfile --tag krein .
FROM python:3.14-slim

COPY pyproject.toml constraints.txt README.md /source/
COPY engine /source/engine
COPY flows /source/flows
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && useradd --create-home --uid 1000 krein

ENV DO_NOT_TRACK=1 \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS=false
USER 1000
WORKDIR /home/krein
CMD ["krein", "--help"]
