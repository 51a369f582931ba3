import json

import pytest

from topicseg import TopicsegError, segment_files
from topicseg.text import TextParser

CUES = [(0.0, 2.0, " Bees fly."), (2.0, 3.5, " They say"), (3.5, 4.0, ' "segments": [{ so.')]
SEGMENTS = [{"id": 0, "start": start, "end": end, "text": text} for start, end, text in CUES]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "value",
    [
        {"text": "".join(text for _, _, text in CUES), "segments": SEGMENTS, "language": "en"},
        SEGMENTS,
        [{"text": text, "start": start, "duration": end - start} for start, end, text in CUES],
        {
            "text": "",
            "chunks": [{"timestamp": [start, end], "text": text} for start, end, text in CUES],
        },
        {
            "transcription": [
                {"offsets": {"from": start * 1000, "to": end * 1000}, "text": text}
                for start, end, text in CUES
            ]
        },
    ],
)
def test_json_transcript_accepts_tool_formats(value, indent):
    text = TextParser().parse(json.dumps(value, indent=indent), "talk.json")
    assert text.units.prose == ["Bees fly.", 'They say "segments": [{ so.']
    assert text.units.layout.times == ((0, 2), (2, 4))
    assert text.source[text.units.starts[1]] == "{"


def test_json_transcript_yields_speakers():
    cues = [cue | {"speaker": name} for cue, name in zip(SEGMENTS, "ABB", strict=True)]
    text = TextParser().parse("\n".join(map(json.dumps, cues)))
    assert text.units.layout.speakers == ("A", "B")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (json.dumps({"segments": SEGMENTS})[:-2], "truncated"),
        (json.dumps({"segments": SEGMENTS})[:-9], "not valid JSON"),
        (json.dumps([*SEGMENTS, {"start": "soon", "end": 1, "text": ""}]), "segment 4 must have"),
        (
            json.dumps({"text": "", "segments": [SEGMENTS[0] | {"end": "n/a"}]}),
            "segment 1 must have",
        ),
        (json.dumps([{"segments": SEGMENTS}] * 2), "several transcripts"),
    ],
)
def test_json_transcript_rejects_invalid_input(source, message):
    with pytest.raises(TopicsegError, match=message):
        TextParser().parse(source)


def build_stream_result(start, sentence, is_final=True, channel=0):
    words = [
        {"word": word.lower(), "punctuated_word": word, "start": time, "end": time + 1}
        for time, word in enumerate(sentence.split(), start)
    ]
    alternative = {"transcript": sentence, "words": words}
    fields = {"channel_index": [channel, 2], "start": start, "duration": 2, "is_final": is_final}
    return {"type": "Results", **fields, "channel": {"alternatives": [alternative]}}


STREAM = [
    {"type": "SpeechStarted", "channel": [0, 1], "timestamp": 0},
    build_stream_result(0, "Peas", is_final=False),
    build_stream_result(0, "Bees fly."),
    build_stream_result(2, ""),
    {"type": "UtteranceEnd", "channel": [0, 1], "last_word_end": 2},
    build_stream_result(5, "Ants dig.", is_final=False),
    {"type": "Metadata", "request_id": "a1", "duration": 7},
]


@pytest.mark.parametrize("source", [json.dumps(STREAM), "\n".join(map(json.dumps, STREAM[1:]))])
def test_deepgram_stream_omits_superseded_interim_results(tmp_path, source):
    (path := tmp_path / "live.jsonl").write_text(source)
    [result] = segment_files(path, "none")
    assert result.text.units.prose == ["Bees fly.", "Ants dig."]
    assert result.text.units.layout.times == ((0, 2), (5, 7))


def test_deepgram_stream_names_channels():
    messages = [build_stream_result(0, "Bees fly.", channel=1), build_stream_result(3, "Ants dig.")]
    text = TextParser().parse(json.dumps(messages))
    assert text.units.layout.speakers == ("channel 1", "channel 0")


@pytest.mark.parametrize(
    ("messages", "error"),
    [(STREAM[:1], "has no words"), ([*STREAM, {"type": "Results"}], "message 8 of the Deepgram")],
)
def test_deepgram_stream_rejects_missing_words(messages, error):
    with pytest.raises(TopicsegError, match=error):
        TextParser().parse(json.dumps(messages))
