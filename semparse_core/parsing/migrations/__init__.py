"""The one door for checkpoints and settings that an earlier release stored. Behind it there is only the present."""
