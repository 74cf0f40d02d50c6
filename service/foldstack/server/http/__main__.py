"""`python -m foldstack.server.http` prints the OpenAPI document."""

import json

from foldstack.server.http.app import create_routes

if __name__ == "__main__":
    print(json.dumps(create_routes().openapi(), indent=1))
