"""The review page, the HTML report and `er explain`."""
