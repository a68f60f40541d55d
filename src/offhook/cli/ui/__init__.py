"""What the commands share: options, prompts, typed values and output."""
