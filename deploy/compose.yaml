# A Prefect server, a Dask cluster, S3 and a served job, on one host. Set the three secrets below
# in the environment, then: docker compose --file deploy/compose.yaml up --build
name: krein

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${KREIN_S3_KEY:?choose an access key}
  AWS_SECRET_ACCESS_KEY: ${KREIN_S3_SECRET:?choose a secret key}

x-s3-client: &s3-client
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-krein: &krein
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  networks: [inside]

services:
  s3:
    image: chrislusf/seaweedfs:4.18
    # Of its servers only S3 asks for a key, so the others stay on the container's loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -master.volumeSizeLimitMB=1024 -volume.max=0
      -s3 -s3.ip.bind=0.0.0.0 -s3.port=8333 -s3.port.iceberg=0
    environment: *s3-keys
    restart: unless-stopped
    networks: [inside, published]
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]

  prefect:
    <<: *krein
    command: prefect server start --host 0.0.0.0 --port 4200
    environment:
      PREFECT_SERVER_API_AUTH_STRING: ${KREIN_PREFECT_LOGIN:?choose a user:password}
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
    networks: [inside, published]
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/home/krein"]

  scheduler:
    <<: *krein
    command: dask scheduler --port 8786 --no-dashboard --dashboard-address 127.0.0.1:0

  worker:
    <<: *krein
    command: >-
      dask worker tcp://scheduler:8786 --nthreads 2 --memory-limit 4GB
      --no-dashboard --dashboard-address 127.0.0.1:0
    environment: *s3-client
    depends_on: [scheduler, s3]
    deploy: {replicas: 2}

  serve:
    <<: *krein
    command: krein serve /job.toml
    environment:
      <<: *s3-client
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: ${KREIN_PREFECT_LOGIN:?choose a user:password}
    depends_on: [prefect, worker]
    volumes: ["./job.toml:/job.toml:ro"]

networks:
  # Dask runs whatever it is sent, so it has a network with no way in or out.
  inside: {internal: true}
  published: {}

volumes:
  prefect: {}
  s3: {}
