"""Where records are put into words, for the terminal, the pages, notices and JSON. Nothing here decides anything."""
