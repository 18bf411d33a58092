"""The review page and the HTML report."""
