"""`python -m foldstack.api` prints the OpenAPI document."""

import json

from foldstack.api.app import create_routes

if __name__ == "__main__":
    print(json.dumps(create_routes().openapi(), indent=1))
