# `docker compose up` runs one container. docs/guides/deployment.md describes the `cluster` profile.
x-foldstack: &foldstack
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  init: true

x-access: &access
  FOLDSTACK_API_KEYS: ${FOLDSTACK_API_KEYS:-}
  # Safe only because the ports below are published on loopback. Keys, once set, always apply.
  FOLDSTACK_ALLOW_ANONYMOUS: "true"

x-storage-keys: &storage-keys
  AWS_ACCESS_KEY_ID: foldstack
  AWS_SECRET_ACCESS_KEY: ${STORAGE_SECRET:-change-me}

x-cluster: &cluster
  <<: *foldstack
  profiles: [cluster]
  environment: &cluster-environment
    <<: [*access, *storage-keys]
    AWS_ENDPOINT_URL: http://storage:8333
    AWS_EC2_METADATA_DISABLED: "true"
    FOLDSTACK_DATABASE_URL: postgresql://foldstack@database/foldstack
    PGPASSWORD: ${DATABASE_PASSWORD:-change-me}
    FOLDSTACK_ARTIFACT_URL: s3://foldstack
    FOLDSTACK_DASK_SCHEDULER: tcp://dask-scheduler:8786
  depends_on:
    database: {condition: service_healthy}
    bucket: {condition: service_completed_successfully}

services:
  foldstack:
    <<: *foldstack
    command: [foldstack, serve, --demo]
    environment: *access
    ports: ["127.0.0.1:8000:8000"]
    volumes: [models:/models]

  proxy:
    image: nginx:1.28-alpine
    profiles: [cluster]
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    volumes: [./deploy/nginx.conf:/etc/nginx/conf.d/default.conf:ro]
    depends_on:
      # nginx looks the replicas up once, so it restarts when Compose replaces one.
      api-1: {condition: service_healthy, restart: true}
      api-2: {condition: service_healthy, restart: true}
      worker: {condition: service_started}

  api-1: &api
    <<: *cluster
    command: [foldstack, serve, --no-worker]

  api-2: *api

  worker:
    <<: *cluster
    command: [foldstack, worker]
    healthcheck: {disable: true}
    depends_on:
      database: {condition: service_healthy}
      dask-worker: {condition: service_started}

  dask-scheduler:
    <<: *cluster
    command: [dask, scheduler, --no-dashboard]
    healthcheck: {disable: true}

  dask-worker:
    <<: *cluster
    # Left to itself, Dask gives one thread only one core's share of the memory: 1/16 on 16 cores.
    command: [dask, worker, "tcp://dask-scheduler:8786", --nthreads, "1", --memory-limit, "${DASK_WORKER_MEMORY:-0.4}",
              --no-dashboard, --preload, foldstack]
    environment:
      <<: *cluster-environment
      # A job's rows cannot be spilled to disk, so a worker that paused might never resume.
      DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE: "False"
    healthcheck: {disable: true}
    deploy: {replicas: 2}
    depends_on:
      bucket: {condition: service_completed_successfully}
      dask-scheduler: {condition: service_started}

  database:
    image: postgres:17-alpine
    profiles: [cluster]
    restart: unless-stopped
    environment:
      POSTGRES_USER: foldstack
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:-change-me}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, foldstack]
      interval: 2s
      retries: 30

  storage:
    image: chrislusf/seaweedfs:4.18
    profiles: [cluster]
    restart: unless-stopped
    command: [server, -s3, -dir=/data, -master.telemetry=false]
    environment: *storage-keys
    volumes: [storage:/data]

  bucket:
    <<: *cluster
    restart: on-failure
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('foldstack', exist_ok=True)"]
    healthcheck: {disable: true}
    depends_on: [storage]

volumes:
  models:
  database:
  storage:
