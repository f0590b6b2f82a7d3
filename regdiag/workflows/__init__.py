"""The jobs that the commands do, each from settings to a record."""
