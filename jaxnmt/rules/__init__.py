"""The rules round a model: syntax is guaranteed, and meaning is checked and never guessed."""
