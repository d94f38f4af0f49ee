"""Making compressed models, and measuring what they save and cost."""
