"""What a user has taught the tool, kept on disk: verdicts and trained models."""
