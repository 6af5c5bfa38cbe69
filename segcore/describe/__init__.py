"""Describe a photo's pixels, and weigh what the descriptions say about the class."""
