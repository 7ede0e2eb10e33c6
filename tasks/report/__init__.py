"""From the result's tables to Markdown, figures and files."""
