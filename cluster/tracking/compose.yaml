# MLflow and Optuna's database. ../README.md says how to make the .env file with the secrets.
name: orch-tracking

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_ADMIN_PASSWORD:?}
      POSTGRES_INITDB_ARGS: --auth-host=scram-sha-256
      LEDGER_DATABASE_PASSWORD: ${LEDGER_DATABASE_PASSWORD:?}
      MLFLOW_DATABASE_PASSWORD: ${MLFLOW_DATABASE_PASSWORD:?}
    ports:
      - ${BIND_ADDRESS:-127.0.0.1}:5432:5432
    volumes:
      - databases:/var/lib/postgresql/data
      - ./create-databases.sql:/docker-entrypoint-initdb.d/create-databases.sql:ro
    healthcheck:
      # Over TCP, because the temporary server that runs the script above has only a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 5s
      retries: 24

  # MLflow serves the artifacts itself, so no port is published and no client needs these keys.
  artifacts:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command:
      - server
      - -s3
      - -dir=/data
      # The parts behind the S3 gateway have no authentication.
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
    environment: &artifact_keys
      AWS_ACCESS_KEY_ID: mlflow
      AWS_SECRET_ACCESS_KEY: ${ARTIFACTS_SECRET_KEY:?}
    volumes:
      - artifacts:/data
    healthcheck:
      # Also makes the bucket, without which MLflow cannot list artifacts.
      test:
        - CMD-SHELL
        - >-
          wget -q -O /dev/null http://127.0.0.1:8333/healthz &&
          (echo s3.bucket.list | weed shell -master=127.0.0.1:9333 | grep -qw mlflow ||
          { echo s3.bucket.create -name mlflow | weed shell -master=127.0.0.1:9333; false; })
      interval: 15s
      retries: 8

  mlflow:
    build:
      context: ../..
      dockerfile: cluster/tracking/Dockerfile
    restart: unless-stopped
    command: [mlflow, server, --app-name=basic-auth, --host=0.0.0.0, --port=5000, --workers=2]
    environment:
      <<: *artifact_keys
      AWS_DEFAULT_REGION: us-east-1
      MLFLOW_S3_ENDPOINT_URL: http://artifacts:8333
      MLFLOW_ARTIFACTS_DESTINATION: s3://mlflow
      # The password is kept out of the URL, which error messages can show.
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://mlflow@postgres/mlflow
      PGPASSWORD: ${MLFLOW_DATABASE_PASSWORD:?}
      MLFLOW_AUTH_CONFIG_PATH: /etc/mlflow/auth.ini
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_ADMIN_PASSWORD:?}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_SESSION_SECRET:?}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_DISABLE_TELEMETRY: "true"
    ports:
      - ${BIND_ADDRESS:-127.0.0.1}:5000:5000
    volumes:
      - ./auth.ini:/etc/mlflow/auth.ini:ro
    depends_on:
      postgres: {condition: service_healthy}
      artifacts: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:5000/health')"]
      interval: 10s
      retries: 24

volumes:
  databases:
  artifacts:
