"""The measure `reply`: does the adapted model answer whole prompts as the base does?"""
