"""Splits a JSON file into its commands without decoding them."""

import json
import re

import msgspec

from chalicelib.errors import Invalid
from chalicelib.imports.commands import CommandFile

_split = msgspec.json.Decoder(list[msgspec.Raw]).decode
_NEXT_VALUE = re.compile(r"[^\s,]")


def read_json(data: bytes) -> CommandFile:
    try:
        encoding = json.detect_encoding(data)
        if encoding != "utf-8" or not data.isascii():
            data = data.decode(encoding).encode()
        return CommandFile(_split(data))
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise Invalid(f"Line {line} of the file is not Unicode text. Save the file as UTF-8.") from None
    except msgspec.ValidationError:
        raise Invalid("The file must be a JSON array of commands: put [ and ] around them.") from None
    except RecursionError:
        raise Invalid("The file nests lists and objects far deeper than the 8 levels of any command.") from None
    except msgspec.DecodeError as error:
        raise Invalid(_explain(data.decode(), error)) from None


def _explain(text: str, error: msgspec.DecodeError) -> str:
    if not text.strip():
        return "The file is empty. A cycle with no assets is the file []."
    cause = "it ends too early" if "truncated" in str(error) else str(error).removeprefix("JSON is malformed: ")
    if not text.lstrip().startswith("["):
        return f"The file is not a JSON array of commands: {cause}."
    try:
        # The slower standard parser can say where it stopped.
        json.loads(text, object_pairs_hook=lambda _: None)
    except json.JSONDecodeError as stop:
        number = _commands_in(text[: stop.pos]) + 1
        return f"The JSON is broken at command {number} (line {stop.lineno}, column {stop.colno}): {cause}."
    except (ValueError, RecursionError):
        pass
    return f"The JSON is broken: {cause}."


def _commands_in(start_of_file: str) -> int:
    decoder, at, whole = json.JSONDecoder(), start_of_file.find("[") + 1, 0
    while following := _NEXT_VALUE.search(start_of_file, at):
        try:
            at = decoder.raw_decode(start_of_file, following.start())[1]
        except json.JSONDecodeError:
            break
        whole += 1
    return whole
