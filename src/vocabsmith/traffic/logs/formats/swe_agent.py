"""SWE-agent's `.traj` files, one conversation each.

{"history": [{"role": "user", "content": "Depth?"}, {"role": "assistant", "content": "2 m."}], "trajectory": [...]}
"""

from vocabsmith.traffic.logs.formats.message_list import message_list_format

FORMAT = message_list_format(name="swe-agent", key="history")
