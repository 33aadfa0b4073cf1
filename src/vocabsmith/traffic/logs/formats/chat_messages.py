"""Chat requests of OpenAI and Anthropic, bare or inside a batch file or a gateway's log, and agents' trajectories.

{"messages": [{"role": "user", "content": "Depth?"}], "tools": [...], "response": {"choices": [...]}}
"""

from vocabsmith.traffic.logs.formats.message_list import message_list_format

FORMAT = message_list_format(name="messages", key="messages")
