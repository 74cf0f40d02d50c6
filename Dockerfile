# Any Debian image with Python 3.11 or later will do as the base.
ARG BASE=python:3.11-slim-bookworm

# hadolint ignore=DL3006
FROM ${BASE} AS build
WORKDIR /source
COPY requirements.txt ./
# Behind a proxy that re-signs TLS, pass --secret id=certificates,src=BUNDLE.
RUN --mount=type=secret,id=certificates \
    if [ -s /run/secrets/certificates ]; then export PIP_CERT=/run/secrets/certificates; fi \
    && python3 -m venv /opt/foldstack \
    && /opt/foldstack/bin/pip install --no-cache-dir --requirement requirements.txt
COPY pyproject.toml README.md ./
COPY service service
# numba ties its cache to the sources' times, and image layers keep only whole seconds.
RUN --mount=type=secret,id=certificates \
    if [ -s /run/secrets/certificates ]; then export PIP_CERT=/run/secrets/certificates; fi \
    && /opt/foldstack/bin/pip install --no-cache-dir --no-deps . \
    && find /opt/foldstack/lib/*/site-packages/foldstack -name '*.py' -exec touch -d 2020-01-01 {} + \
    && /opt/foldstack/bin/python -m compileall -q /opt/foldstack/lib/*/site-packages/foldstack

# hadolint ignore=DL3006
FROM ${BASE}
# Any other user that the image is run as is in group 0 by default, so that group may write the store.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home foldstack \
    && install -d -o foldstack -g foldstack -m 755 /home/foldstack /var/cache/foldstack \
    && install -d -o foldstack -g root -m 775 /models
COPY --from=build /opt/foldstack /opt/foldstack
ENV PATH=/opt/foldstack/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/foldstack \
    FOLDSTACK_HOST=0.0.0.0 \
    FOLDSTACK_STORE=/models
USER 10001
WORKDIR /home/foldstack
RUN python -c "import foldstack.training.train, foldstack.training.process as process; process.prepare()"
VOLUME /models
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=90s \
    CMD ["python", "-c", "import http.client, sys; from foldstack.settings import Settings; c = http.client.HTTPConnection('127.0.0.1', Settings.read().port); c.request('GET', '/health/ready'); sys.exit(c.getresponse().status != 200)"]
CMD ["foldstack", "serve"]
