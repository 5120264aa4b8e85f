"""What the learner does about an untidy stream: bursts, drift, repeats and one-sided feedback."""
