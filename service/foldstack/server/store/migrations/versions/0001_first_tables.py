"""The oldest schema that can be migrated. New databases are created from `schema.py` instead."""

revision = "0001"
down_revision = None
