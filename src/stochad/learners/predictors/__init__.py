"""What reads rows and answers them, for a learner or a frozen model: one kind for each task."""
