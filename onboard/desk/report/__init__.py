"""The report: pictures drawn during a replay, and the page that shows them."""
