"""What is kept on disk from run to run: verdicts, closed periods, aliases, trained models and group ids."""
