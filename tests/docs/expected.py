"""What the pages' examples must give, beyond running without an error."""

CHECKS = {}


def check(page):
    return lambda function: CHECKS.setdefault(page, function)
