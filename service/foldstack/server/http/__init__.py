"""HTTP: routes, problem replies, access, and the adapters for other protocols."""
