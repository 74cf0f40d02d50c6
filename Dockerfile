ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY requirements.txt pyproject.toml README.md ./
COPY service service
RUN pip install --no-cache-dir -r requirements.txt && pip install --no-cache-dir --no-deps .
ENV FOLDSTACK_HOST=0.0.0.0 FOLDSTACK_STORE=/models
VOLUME /models
EXPOSE 8000
CMD ["foldstack", "serve"]
