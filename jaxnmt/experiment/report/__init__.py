"""What a run or a comparison found: results.json, report.html, and the summary that is printed."""
