"""ShareGPT's conversations, and the data sets for tool calling that extend them.

{"conversations": [{"from": "human", "value": "Depth?"}, {"from": "gpt", "value": "2 m."}], "tools": "[...]"}
"""

from vocabsmith.traffic.logs.formats.message_list import message_list_format

FORMAT = message_list_format(name="sharegpt", key="conversations")
