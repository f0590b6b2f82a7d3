"""The formula language. It has its own parser because formulaic and patsy run formula text as Python."""
