"""One target column in which a row has any number of tags."""
