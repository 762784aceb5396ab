"""A module for each kind of trouble that ports show. Each finds its `Symptom`, and `analysis` lists them."""
