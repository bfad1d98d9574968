"""Will training get stuck on these rows? The statistics, the runs, the report and the reader."""
