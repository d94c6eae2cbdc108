"""What reading other people's JSON can raise."""

# msgspec's and json's own errors are ValueErrors, as is that for bytes that are not UTF-8.
JSON_ERRORS = (ValueError, RecursionError)
