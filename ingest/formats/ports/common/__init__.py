"""What the formats of ports share. Each names its values in a table of fields, and fills a draft for each port."""
