"""From assessments to incidents. `step` gives the order of the stages, and `transitions` the states."""
