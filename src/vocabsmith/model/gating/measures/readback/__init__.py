"""The measure `readback`: can the adapted model recover the text of each new token?"""
