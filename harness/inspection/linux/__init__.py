"""Raw facts about another process, one file for each source."""
