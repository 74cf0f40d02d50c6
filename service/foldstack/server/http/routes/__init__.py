"""A module per resource. Handlers only translate between HTTP and an operation."""
