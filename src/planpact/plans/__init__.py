"""Plans and their documents: loading, admission, errors and results."""
