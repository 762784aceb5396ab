from alerts.metrics.catalog import markdown_table

print(markdown_table(), end="")
