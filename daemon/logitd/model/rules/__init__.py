"""Update rules, one to a module."""
