"""The report: one HTML page, with its tables as CSV and LaTeX and its figures as SVG and PDF."""
