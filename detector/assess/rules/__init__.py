"""The rules that give an `Indication`: a symptom's cause, and what readings, traces, repairs and gaps show."""
