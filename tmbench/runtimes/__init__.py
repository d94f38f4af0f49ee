"""Each runtime turns a model, a target and a job into source files and flags."""
