# Publishes the single container on every address, and so insists on a key.
services:
  foldstack:
    environment:
      FOLDSTACK_API_KEYS: ${FOLDSTACK_API_KEYS:?set FOLDSTACK_API_KEYS before opening the port}
      FOLDSTACK_ALLOW_ANONYMOUS: "false"
    ports: !override ["8000:8000"]
