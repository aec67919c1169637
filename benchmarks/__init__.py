"""The commands that measure speed, memory and accuracy."""
