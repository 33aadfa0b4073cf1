"""To be written."""

from vocabsmith.traffic.logs.formats.message_list import message_list_format

FORMAT = message_list_format(name="sglang_log", key="")
