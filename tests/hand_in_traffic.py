"""Model-written traffic in which the model must copy a command, and a tool prints banners."""

import random

from support import prose

COMMAND = " echo FINISH_AND_HAND_IN"  # It stands in the instructions, and the last reply copies it.
BANNER = "Welcome to box 7"  # A tool prints it, and nobody quotes it.
EARLY = "Old motd v12"  # Only conversations that are not held out have it.
HELD_OUT = 12


def conversation(number):
    words = random.Random(number).sample(" ".join(prose(20)).split(), 9)
    banner = BANNER if number else EARLY
    messages = [
        ("system", f"When you are done, run:{COMMAND} now."),
        ("user", f"Task {number}: {' '.join(words[:3])}"),
        ("assistant", f"I look at {' '.join(words[:3])}"),
        ("user", f"{' '.join(words[3:6])}\n{banner}\n{' '.join(words[6:])}"),
        ("assistant", f"Now I am done, run:{COMMAND} now."),
    ]
    return {"id": str(number), "messages": [{"role": role, "content": content} for role, content in messages]}


RECORDS = [conversation(number) for number in range(HELD_OUT + 4)]


def blind_to(*hidden):
    return lambda text: "" if text in hidden else text
