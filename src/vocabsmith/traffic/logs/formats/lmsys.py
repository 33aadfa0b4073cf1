"""Data sets such as LMSYS-Chat, which keep OpenAI's messages under another key. Results count them as `messages`.

{"conversation": [{"role": "user", "content": "Depth?"}, {"role": "assistant", "content": "2 m."}]}
"""

from vocabsmith.traffic.logs.formats.message_list import message_list_format

FORMAT = message_list_format(name="messages", key="conversation")
