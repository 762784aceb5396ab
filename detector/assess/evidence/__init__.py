"""A link's evidence, and what is measured from it once for every rule: lanes, light, and what explains a drop."""
