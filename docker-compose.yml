services:
  foldstack:
    build: .
    environment:
      FOLDSTACK_API_KEYS: ${FOLDSTACK_API_KEYS:?set a key}
    ports: ["127.0.0.1:8000:8000"]
    volumes: [models:/models]
volumes:
  models:
