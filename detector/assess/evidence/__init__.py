"""A link's evidence, and what is measured from it once for every rule: its lanes, its light, and what excuses a drop."""
