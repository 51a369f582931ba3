"""Convert the saved messages of Deepgram's streaming API to its pre-recorded format."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from topicseg.runtime.errors import TopicsegError

# Each message's `type`, and a field that distinguishes it from other data of that type.
_MESSAGE_FIELDS = (
    ("Results", "channel"),
    ("SpeechStarted", "channel"),
    ("UtteranceEnd", "last_word_end"),
    ("Metadata", "request_id"),
)


def is_stream_message(value: Any) -> bool:
    """Return whether the JSON `value` is a message of Deepgram's streaming API."""
    return isinstance(value, dict) and any(
        value.get("type") == message_type and key in value for message_type, key in _MESSAGE_FIELDS
    )


def merge_stream_messages(messages: Sequence[Any]) -> dict[str, Any]:
    """Return a pre-recorded response with the word objects of `messages`, by channel.

    An interim result is replaced by the next result of its channel, so it is retained only if the
    stream ends with it.

    Raises:
        TopicsegError: A result has no list of words, or the stream has no word.
    """
    final_words: defaultdict[int, list[Any]] = defaultdict(list)
    interim_words: dict[int, list[Any]] = {}
    for number, message in enumerate(messages, 1):
        match message:
            case {"type": "Results", "channel": {"alternatives": [{"words": [*words]}, *_]}}:
                channel = _get_channel(message)
                is_interim = message.get("is_final") is False
                final_words[channel] += [] if is_interim else words
                interim_words[channel] = words if is_interim else []
            case {"type": "Results"}:
                raise TopicsegError(
                    f"message {number} of the Deepgram stream has no `channel.alternatives` with "
                    "`words`; save the messages unmodified"
                )
    channels = [final_words[channel] + interim_words[channel] for channel in sorted(final_words)]
    if not any(channels):
        raise TopicsegError("the Deepgram stream has no words; save its `Results` messages")
    return {"results": {"channels": [{"alternatives": [{"words": words}]} for words in channels]}}


def _get_channel(message: dict[str, Any]) -> int:
    match message:
        case {"channel_index": [int(channel), *_]}:
            return channel
    return 0
