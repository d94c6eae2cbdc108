"""The process that looks after one attempt, its launch, and recovery when it dies."""
