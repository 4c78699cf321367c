"""Two systems question by question: which each wins, and where the loser lost its gold."""
