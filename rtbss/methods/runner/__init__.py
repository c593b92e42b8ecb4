"""From a recording as it comes, through any method, to its result."""
