"""Update rules, in files named for their models."""
