"""A job's messages, which also serve the command line, in the words of the screen."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

IN_THE_DIALOG = ("mpp",)
FLAG = re.compile(r"(?<![\w-])--([a-z][a-z-]*)")
COMMAND = re.compile(r"`[\w-]+ [^`]*`")


def for_the_screen(messages: Sequence[str], task_xml: str | None) -> list[str]:
    """A flag becomes the label of its field, and a sentence that gives a command is left out."""
    fields = ElementTree.fromstring(task_xml).iterfind("parameters/*[name]") if task_xml else ()
    labels = {field.findtext("name"): field.findtext("label") for field in fields}

    def field_of(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        label = labels.get(name) or labels.get(f"{name}s")
        if not label:
            return flag[0]
        return f"“{label}”" if name in IN_THE_DIALOG else f"“{label}” (under Analyses)"

    def reworded(message: str) -> str:
        sentences = re.split(r"(?<=\.) ", re.sub(r"https?://\S+/api/v1\b", "The server", message))
        kept = " ".join(one for one in sentences if not COMMAND.search(one))
        return FLAG.sub(field_of, re.sub("`([^`]*)`", r"“\1”", kept))

    return list(map(reworded, messages))
