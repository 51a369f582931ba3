"""The same two turns in every format, with the field names that each service writes."""

import json
import zipfile

import pytest

from topicseg import TopicsegError, segment_files, segment_text
from topicseg.text import TextParser

PROSE = ["Otters swim.", "Herons wade."]
TIMES = [(1, 3), (70, 72.5)]
WORDS = [(1, 2, "Otters", 0), (2, 3, "swim.", 0), (70, 71, "Herons", 1), (71, 72.5, "wade.", 1)]
TURNS = [(1, 3, PROSE[0], 0), (70, 72.5, PROSE[1], 1)]


def build_objects(rows, keys, scale=1):
    scaled = [(scale * start, scale * end, *rest) for start, end, *rest in rows]
    return [dict(zip(keys.split(), row, strict=False)) for row in scaled]


def build_amazon_items(has_speakers):
    for start, end, word, speaker in WORDS:
        label = {"speaker_label": f"spk_{speaker}"} if has_speakers else {}
        times = {"start_time": str(start), "end_time": str(end)}
        yield {"alternatives": [{"content": word.rstrip(".")}], **times, **label}
        if word.endswith("."):
            yield {"type": "punctuation", "alternatives": [{"content": "."}], **label}


def build_deepgram(*channels):
    words = (build_objects(rows, "start end punctuated_word") for rows in channels)
    return {"results": {"channels": [{"alternatives": [{"words": each}]} for each in words]}}


def build_google(suffix, speaker_key=None):
    words = [
        {f"end{suffix}": f"{end}s", f"start{suffix}": f"{start}s", "word": word}
        | ({speaker_key: speaker + 1} if speaker_key else {})
        for start, end, word, speaker in WORDS
    ]
    return {"alternatives": [{"words": words}]}


def build_speechmatics_results():
    for start, end, word, speaker in WORDS:
        for content in word.replace(".", " .").split():
            kind = "punctuation" if content == "." else "word"
            alternatives = [{"content": content, "speaker": f"S{speaker}"}]
            yield {"type": kind, "start_time": start, "end_time": end, "alternatives": alternatives}


AMAZON_TURNS = [
    {"start_time": str(start), "speaker_label": f"spk_{speaker}"} for start, *_, speaker in TURNS
]
DOCUMENTS = {
    "deepgram_words": (build_deepgram(WORDS), ""),
    "deepgram_channels": (build_deepgram(WORDS[2:], WORDS[:2]), "channel 1,channel 0"),
    "deepgram_utterances": (
        {"results": {"utterances": build_objects(TURNS, "start end transcript speaker")}}, "0,1"
    ),
    "deepgram_channel_utterances": (
        {"results": {"utterances": [
            turn | {"speaker": 0}
            for turn in build_objects(TURNS, "start end transcript channel")
        ]}},
        "channel 0 (0),channel 1 (0)",
    ),
    "deepgram_paragraphs": (
        {"results": {"channels": [{"alternatives": [{"paragraphs": {"paragraphs": [
            {"speaker": turn[3], "sentences": build_objects([turn], "start end text")}
            for turn in TURNS
        ]}}]}]}},
        "0,1",
    ),
    "amazon_segments": (
        {"results": {
            "audio_segments": build_objects(TURNS, "start_time end_time transcript speaker_label")
        }},
        "0,1",
    ),
    "google_v1": ({"results": [build_google("Time"), build_google("Time", "speakerTag")]}, "1,2"),
    "google_v2": ({"response": {"results": [build_google("Offset", "speakerLabel")]}}, "1,2"),
    "speechmatics": ({"format": "2.9", "results": [*build_speechmatics_results()]}, "S0,S1"),
    "azure_fast": (
        {"phrases": build_objects([(1, 2, PROSE[0]), (70, 2.5, PROSE[1])],
                                  "offsetMilliseconds durationMilliseconds text", 1000)},
        "",
    ),
    "speaker_objects": (
        build_objects([(1, 3, PROSE[0], {"id": 7, "name": "Ida"}), (4, 5, None),
                       (70, 72.5, PROSE[1], {"id": 8})], "start end text speaker"),
        "Ida,8",
    ),
    "amazon": ({"jobName": "a", "results": {"items": [*build_amazon_items(True)]}}, "spk_0,spk_1"),
    "amazon_turns": (
        {"results": {"speaker_labels": {"segments": AMAZON_TURNS},
                     "items": [*build_amazon_items(False)]}},
        "spk_0,spk_1",
    ),
    "assemblyai": (
        {"id": "x7", "audio_duration": 73, "text": " ".join(PROSE), "utterances": None,
         "words": build_objects(WORDS, "start end text speaker", 1000)},
        "0,1",
    ),
    "podcasting": (
        {"version": "1.0.0", "segments": build_objects(WORDS, "startTime endTime body speaker")},
        "0,1",
    ),
    "json3": (
        {"events": [
            {"tStartMs": 0, "dDurationMs": 73_000, "id": 1},
            {"tStartMs": 1000, "dDurationMs": 2000,
             "segs": [{"utf8": "Otters"}, {"utf8": " swim."}]},
            {"tStartMs": 2990, "aAppend": 1, "segs": [{"utf8": "\n"}]},
            {"tStartMs": 70_000, "dDurationMs": 2500, "segs": [{"utf8": "Herons wade."}]},
        ]},
        "",
    ),
    "offset": (build_objects([(1, 2, PROSE[0]), (70, 2.5, PROSE[1])], "offset duration text"), ""),
    "offset_ms": (
        build_objects([(1, 2, PROSE[0]), (70, 2.5, PROSE[1])], "offset duration text", 1000), ""
    ),
    "azure": (
        {"recognizedPhrases": [
            {"offsetInTicks": start * 1e7, "durationInTicks": (end - start) * 1e7,
             "speaker": speaker, "nBest": [{"display": text}]}
            for start, end, text, speaker in TURNS
        ]},
        "0,1",
    ),
    "rev": (
        {"monologues": [
            {"speaker": index, "elements": build_objects(words, "ts end_ts value")}
            for index, words in enumerate([WORDS[:2], WORDS[2:]])
        ]},
        "0,1",
    ),
}  # fmt: skip
FILES = {
    **{f"{name}.json": (json.dumps(value), names) for name, (value, names) in DOCUMENTS.items()},
    "srv3.xml": (
        '<?xml version="1.0" encoding="utf-8" ?><timedtext format="3"><!-- é --><body><w t="0"/>\n'
        '<p t="1000" d="2000"><s>Otters</s><s t="900"> swim.</s></p><p t="2990" a="1">\n</p>'
        '<p t="70000" d="2500">Herons wade.</p></body></timedtext>',
        "",
    ),
    "srv1.xml": (
        '<transcript><text start="1" dur="2">Otters swim.</text>'
        '<text start="70" dur="2.5">Herons wade.</text></transcript>',
        "",
    ),
    "talk.ttml": (
        '<tt xmlns="http://www.w3.org/ns/ttml" xmlns:ttp="p" xmlns:ttm="m" ttp:tickRate="100"\n'
        'ttp:frameRate="24"><body><div><p begin="100t" dur="2s" ttm:agent="Ida">Otters<br/>swim.'
        '</p>\n<div begin="1m"><p begin="10000ms" end="00:00:12:12" ttm:agent="Tom"><span>Herons'
        "</span>\nwade.</p></div></div></body></tt>",
        "Ida,Tom",
    ),
    "apple.ttml": (
        '<tt xmlns="t" xmlns:itunes="i" xmlns:ttm="m"><head><metadata><ttm:agent xml:id="v1">\n'
        '<ttm:name>Ida</ttm:name></ttm:agent></metadata></head><body><div begin="1" end="3">'
        '<p begin="1" end="3" ttm:agent="v1"><metadata>To check</metadata>Otters swim.</p></div>'
        '<div begin="1:10" ttm:agent="v2"><p begin="1:10" end="1:12.5">Herons wade.</p></div>'
        "</body></tt>",
        "Ida,v2",
    ),
    "sequence.ttml": (
        '<tt xmlns="t"><body><div timeContainer="seq"><p begin="1s" dur="2s">Otters swim.</p>'
        '<p dur="67s"/><p dur="2.5s">Herons wade.</p></div></body></tt>',
        "",
    ),
    "bilingual.smi": (
        "<SAMI><STYLE><!-- .EN {lang: en} .SV {lang: sv} --></STYLE><BODY>\n"
        "<SYNC Start=0><P Class=EN ID=Source>Ida\n"
        '<SYNC Start="1000"><P Class=EN>Otters\nswim.<P Class=SV>Uttrar simmar.\n'
        "<SYNC Start=3000ms><P Class=EN>&nbsp;\n"
        "<SYNC Start=70000><P Class=EN ID=Source>Tom:</P><P Class=EN>Herons wade.</P>\n"
        "<SYNC Start=72500><P Class=EN>&nbsp;\n<SYNC Start=70000><P Class=SV>Hägrar vadar.",
        "Ida,Tom",
    ),
    "webex.vtt": (
        'WEBVTT\n\n1 "Ida" (4711)\n00:01.000 --> 00:03.000\nOtters swim.\n\n'
        '2 "Tom Ek" (815)\n01:10.000 --> 01:12.500\nHerons wade.\n',
        "Ida,Tom Ek",
    ),
    "meet.vtt": (
        "WEBVTT\n\n00:01.000 --> 00:03.000\n(Ida)\nOtters swim.\n\n"
        "01:10.000 --> 01:12.500\n(Tom Ek)\nHerons\n-\n \n(Ida)\nwade.\n",
        "Ida,Tom Ek / Ida",
    ),
    "drop_frame.txt": (
        "00;00;01;00 - 00;00;03;00\nSpeaker 1\nOtters swim.\n\n"
        "00;01;10;00 - 00;01;12;50\nSpeaker 2\nHerons wade.\n",
        "Speaker 1,Speaker 2",
    ),
    "talk.ass": (
        "[Script Info]\nScriptType: v4.00+\n\n[Events]\n"
        "Dialogue: 0,0:00:01.00,0:00:03.00,Default,Ida,0,0,0,,{\\i1}Otters\\Nswim.{a remark}\n"
        "Comment: 0,0:00:04.00,0:00:05.00,Default,,0,0,0,,Check this.\n"
        "Dialogue: 0,0:01:10.00,0:01:12.50,Default,Tom,0,0,0,,Herons\\hwade.\n"
        "Dialogue: 1,0:01:10.00,0:01:12.50,Default,Tom,0,0,0,,{\\bord4}Herons\\hwade.\n"
        "Dialogue: 0,0:00:00.00,0:00:05.00,Default,,0,0,0,,{\\p1}m 0 0 l 9 9{\\p0}\n",
        "Ida,Tom",
    ),
    "talk.smi": (
        "<SAMI><BODY>\n<SYNC Start=1000><P Class=EN>Otters<br>swim.\n<SYNC Start=3000><P>&nbsp;\n"
        "<SYNC Start=70000><P Class=EN>Herons wade.\n<SYNC Start=72500><P>&nbsp;\n</BODY></SAMI>",
        "",
    ),
    "whisper.tsv": ("start\tend\ttext\n1000\t3000\tOtters swim.\n70000\t72500\tHerons wade.\n", ""),
    "whisper.csv": (
        'start,end,speaker,text\n1000,3000,0," Otters swim."\n70000,72500,1," Herons wade."\n',
        "0,1",
    ),
    "seconds.csv": (
        "Birds\n;;\nText;Start (s);End (s)\nOtters swim.;1;3\n;;\nHerons wade.;70;72,5\n", ""
    ),
    "grouped.csv": (
        'start,end,text\n"1,000","3,000",Otters swim.\n"70,000","72,500",Herons wade.\n', ""
    ),
    "clock.csv": (
        "Start Time,End Time,Text\n0:00:01,0:00:03,Otters swim.\n0:01:10,0:01:12.5,Herons wade.", ""
    ),
}  # fmt: skip


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", FILES)
def test_segment_files_reads_transcript_format(name, line_ending, tmp_path):
    source, speakers = FILES[name][0].replace("\n", line_ending), FILES[name][1]
    (tmp_path / name).write_text(source, "utf-8-sig", newline="")
    [result] = segment_files(tmp_path, "all", language="en")
    assert [(segment.prose, segment.times) for segment in result] == [
        *zip(PROSE, TIMES, strict=True)
    ]
    assert ",".join(result.text.units.layout.speakers) == speakers
    assert all(source[slice(*segment.span)] == segment.text for segment in result)
    assert "Herons" in result[1].text
    has_earlier_copy = name in ("assemblyai.json", "google_v1.json")  # of the whole speech
    assert ("Herons" in result[0].text) == has_earlier_copy


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('start\tend\ttext\n0\t2000\t"Otters swim.\n2000\t4000\tHerons wade."\n', '"Otters swim.'),
        (
            'start,end,text\n0,2000," Say \\"otter\\", Ida."\n2000,4000," No."\n',
            'Say "otter", Ida.',
        ),
        ('start,end,text\n0,2000,"Say ""otter"",\nIda."\n2000,4000,No.\n', 'Say "otter", Ida.'),
        ("start,end,text\n0,2000,Otters, Ida.\n2000,4000,No.\n", "Otters, Ida."),
    ],
)
def test_cue_table_handles_quotes(source, expected):
    units = TextParser("en", "line").parse(source).units
    assert (units.prose[0], units.layout.times) == (expected, ((0, 2), (2, 4)))


@pytest.mark.parametrize(
    "source",
    [
        '{"id": "a", "text": "Hi.", "words": [{"word": "Hi.", "start": 0, "end": 1}]}\n{"id": "b", '
        '"text": "Bye."}',
        "id,start,end,text\nintro,0,12,Otters swim.\nbody,12,24,Herons wade.\n",
        '{"id": "a", "start": 0, "end": 12, "text": "Otters swim."}\n{"id": "b", "text": "Hi."}',
        '{"id": 1, "offset": 0, "text": "Otters swim."}\n{"id": 2, "offset": 12, "text": "Hi."}',
    ],
)
def test_segment_files_keeps_text_tables_with_offsets(source, tmp_path):
    (tmp_path / "table").write_text(source)
    assert len(list(segment_files(tmp_path / "table", language="en"))) == 2


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (FILES["srv3.xml"][0][:-20], "not valid caption XML"),
        (FILES["talk.ass"][0].replace("0:00:03.00", "soon"), "not valid ASS"),
        (FILES["talk.smi"][0].replace("3000", "soon"), "not valid SAMI"),
        (FILES["whisper.tsv"][0].replace("70000", "soon"), "line 3: the start 'soon'"),
        (FILES["whisper.tsv"][0].replace("1000", "#N/A"), "line 2: the start '#N/A'"),
        (FILES["amazon.json"][0][:-30], "not valid JSON"),
    ],
)
def test_parse_rejects_corrupt_transcript(source, message):
    with pytest.raises(TopicsegError, match=message):
        TextParser().parse(source)


@pytest.mark.parametrize("file_name", ["talk.txt", "talk.md"])
@pytest.mark.parametrize(
    ("template", "times", "starts"),
    [
        ("{name}   {time}\n{text}\n\n", "2:05 3:15 4:25", (125, 195, 265)),
        ("{name} {time}\n{text}\n\n", "2:07 3:15 4:25", (127, 195, 265)),
        ("[{name}] {time}\n{text}\n\n", "12:59:00_PM 1:00:10_PM 1:01:20_PM", (0, 70, 140)),
        ("{time} {name}: {text}\n", "15:30:07 15:31:17 15:32:27", (0, 70, 140)),
        ("{name} {time}\n{text}\n", "3_Sekunden 1_Minute_2_Sekunden 1_Stunde", (3, 62, 3600)),
        ("{name} ({time}):\n{text}\n\n", "00:00:00 00:01:10 00:02:20", (0, 70, 140)),
        ("[{name}] {time}\n{text}\n\n", "15:30:07 15:31:17 15:32:27", (0, 70, 140)),
        ("[{name}] {time}\n{text}\n\n", "23:59:00 00:00:10 00:01:20", (0, 70, 140)),
        ("{name} ({time}): {text}\n", "15:30:07 15:31:17 15:32:27", (0, 70, 140)),
        ("{name} {time}\n{text}\n", "2_minutes 3_minutes_1_second 1_hour", (120, 181, 3600)),
        (
            "\n{name[0]}\n{name}\n{time}0:00\n{name} {time}\n{text}",
            "0_minutes_3_seconds 1_minute 2_minutes",
            (3, 60, 120),
        ),
        ("**[{time}]** {name}: {text}\n\n", "00:02:05 00:03:15 00:04:25", (125, 195, 265)),
        ("- [{time}](https://example.org/t) **{name}:** {text}\n", "0:01 0:09 1:00", (1, 9, 60)),
        ("**{name}** ({time}): {text}\n\n", "0:01 0:09 1:00", (1, 9, 60)),
        ("### {name} {time}\n\n{text}\n\n", "0:01 0:09 1:00", (1, 9, 60)),
        ("{name}\n{time}\n{text}\n\n", "0:01 0:09 1:00", (1, 9, 60)),
        ("{time}\n{name}\n{text}\n\n", "0:01 0:09 1:00", (1, 9, 60)),
    ],
)
def test_parse_reads_typed_transcript(template, times, starts, file_name):
    names, texts = ("Ida Berg", "Tom Ek (Legal)", "Ida Berg"), [*PROSE, "Ducks dive."]
    turns = [
        template.format(name=name, time=time.replace("_", " "), text=text)
        for name, time, text in zip(names, times.split(), texts, strict=True)
    ]
    text = TextParser("en").parse("# River life\n\n" + "".join(turns), file_name)
    assert (text.units.prose, text.units.layout.speakers) == (texts, names)
    assert tuple(start for start, _ in text.units.layout.times) == starts
    assert text.source[slice(*text.get_span(1, 2))].strip() == turns[1].strip()


@pytest.mark.parametrize(
    "source",
    [
        "[Ida] 09:00:05\nOtters swim.",
        "Ida 1 minute 5 seconds\nOtters swim.",
        "**[01:05]** Otters swim.",
    ],
)
def test_parse_reads_single_timed_turn(source):
    units = TextParser("en").parse(source).units
    assert (units.prose, len(units.layout.times)) == (["Otters swim."], 1)


def test_parse_reads_late_start_without_recurring_speaker():
    source = "Ida Berg 2:07\nOtters swim.\n\nTom Ek 3:15\nHerons wade.\n"
    assert TextParser("en").parse(source).units.layout.speakers == ("Ida Berg", "Tom Ek")


@pytest.mark.parametrize(
    "source",
    [
        "Resting time 10 minutes\nCover the dough.\nBaking time 1 hour\nHeat the oven.",
        "Lunch 12:30\nIn the hall.\nKeynote 13:15\nOn the stage.",
        "15:30:07 INFO started\n15:30:08 WARN retrying\n15:30:11 INFO stopped",
    ],
)
def test_parse_treats_recipes_agendas_and_logs_as_plain(source):
    assert TextParser("en").parse(source).markup == "plain"


def test_parse_starts_google_result_at_previous_end():
    results = [
        {"alternatives": [{"transcript": text}], "resultEndTime": f"{end}s"}
        for _, end, text, _ in TURNS
    ]
    units = TextParser("en").parse(json.dumps({"results": results})).units
    assert (units.prose, units.layout.times) == (PROSE, ((0, 3), (3, 72.5)))


def test_segment_files_detects_encoding_of_short_subtitles(tmp_path):
    texts = ["Выдры плавают в реке.", "Цапли ловят рыбу.", "Утки ныряют за кормом."] * 2
    (tmp_path / "talk.vtt").write_text(build_vtt(texts), "cp1251")
    [result] = segment_files(tmp_path, "all", language="ru")
    assert [segment.prose for segment in result] == texts


def test_parse_reads_podcast_html():
    turns = [("Ida", "0:01", PROSE[0]), ("Tom", "1:10", PROSE[1])]
    source = "".join("<cite>{}:</cite>\n<time>{}</time>\n<p>{}</p>\n".format(*row) for row in turns)
    units = TextParser("en").parse(source, "talk.html").units
    assert (units.prose, units.layout.speakers) == (PROSE, ("Ida", "Tom"))
    assert units.layout.times[0] == (1, 70)


def test_markdown_transcript_keeps_headings():
    source = (
        "## Mammals\n\n[0:01] Otters swim.\n\n[0:04] Voles dig.\n\n## Birds\n\n[1:10] Herons wade."
    )
    units = TextParser("en").parse(source, "talk.md").units
    assert units.layout.headings == ((0, 2, "Mammals"), (2, 2, "Birds"))


def test_markdown_that_quotes_cues_is_not_a_transcript():
    source = "# Format\n\n```\n" + "00:01.000 --> 00:02.000\nOtters swim.\n\n" * 3 + "```\n"
    assert TextParser("en").parse(source, "README.md").markup == "markdown"


@pytest.mark.parametrize(
    "paragraphs",
    [
        ["0:0:1.0 --> 0:0:3.0|Ida Berg|Otters swim.",
         "0:1:10.0 --> 0:1:12.500|Tom Ek|Herons wade."],
        ["Weekly call", "May 4, 2026, 14:00", "*Ida Berg* started transcription",
         "|*Ida Berg   *0:01|Otters swim.", "|*Tom Ek   *1:10|Herons wade.",
         "*Ida Berg* stopped transcription"],
    ],
)  # fmt: skip
def test_segment_files_reads_teams_docx(paragraphs, tmp_path):
    def format_runs(paragraph):
        for index, text in enumerate(paragraph.split("*")):
            text = text.replace("|", '</w:t><w:br/><w:t xml:space="preserve">')
            style = "<w:rPr><w:b/></w:rPr>" * (index % 2)
            yield f'<w:r>{style}<w:t xml:space="preserve">{text}</w:t></w:r>'

    body = "".join(f"<w:p>{''.join(format_runs(paragraph))}</w:p>" for paragraph in paragraphs)
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(tmp_path / "call.docx", "w") as archive:
        document = f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>'
        archive.writestr("word/document.xml", document)
        archive.writestr("[Content_Types].xml", "<Types/>")
    [result] = segment_files(tmp_path / "call.docx", "all", language="en")
    assert [(segment.prose, segment.times[0]) for segment in result] == [
        (PROSE[0], 1),
        (PROSE[1], 70),
    ]
    assert result.text.units.layout.speakers == ("Ida Berg", "Tom Ek")


def build_cues(texts):
    return [{"start": n, "end": n + 1, "text": text} for n, text in enumerate(texts)]


def build_vtt(texts):
    cues = (f"00:{n:02}.000 --> 00:{n + 1:02}.000\n{text}\n\n" for n, text in enumerate(texts))
    return "WEBVTT\n\n" + "".join(cues)


any_input = pytest.mark.parametrize(
    "build", [build_vtt, build_cues, lambda texts: json.dumps(build_cues(texts))]
)


@any_input
@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([" The", " hipp", "opot", "amus", " can", "'t", " fly", "."],
         "The hippopotamus can't fly."),
        ([" king", "fish", "er"], "kingfisher"),
        ([" It is 3", ".", "5", " m", " long", "."], "It is 3.5 m long."),
        ([" Otters swim well.", "Herons wade there.", " So do we."], None),
        (["Otters swim. [SPEAKER_TURN]", "Herons wade. [_TT_150]"], "Otters swim. Herons wade."),
        (["(speaker 0) Otters swim.", "(speaker ?) Herons wade."], "Otters swim. Herons wade."),
        (["(water splashing)", "[door creaks] Otters swim. (bell tolls)", "♪ ♪"], "Otters swim."),
        (["Otters (bell rings) swim.", "(Dog barks.)", "[Speaker 2]: No."], "Otters swim. No."),
        (["[DOOR SLAMS] Otters swim.", "[PHONE RINGS] Hello.", "*sighs*"], "Otters swim. Hello."),
        (["Otters (the small ones) use a[i] here.", "(I think so.)"], None),
        (["Otters\\hswim.{\\p1}m 0 0 l 5 5{\\p0}", "Open C:\\home now."],
         "Otters swim. Open C:\\home now."),
        (["&quot;Otters&quot; don&#39;t fly &amp;#39;em."], "\"Otters\" don't fly 'em."),
        (["We saw otters (many times).", "Type \\n or \\hbar."], None),
        (["&amp;quot;Otters&amp;quot; swim."], '"Otters" swim.'),
        (["<ruby>川<rt>かわ</rt></ruby>です。"], "川です。"),
        (["水 獭 会 游 泳 。"], "水獭会游泳。"),
    ],
)  # fmt: skip
def test_transcript_prose_is_only_speech(build, texts, expected):
    result = segment_text(build(texts), "none", language="en")
    assert result[0].prose == (expected or " ".join(map(str.strip, texts)))


def test_transcript_joins_chinese_cues_without_space():
    text = TextParser("zh").parse(build_vtt(["小水獭每天都在河里游", "泳和捕鱼。"]))
    assert text.units.prose == ["小水獭每天都在河里游泳和捕鱼。"]


def test_transcript_groups_unpunctuated_words():
    text = TextParser("en").parse(json.dumps(build_cues(["otters", "swim"] * 50)))
    assert [len(unit.split()) for unit in text.units.prose] == [25] * 4


@any_input
@pytest.mark.parametrize(
    "name",
    ["noor", "noor aziz", "Noor", "iPad (2)", "noor@example.org", "+46 70 123", "Ida (Legal)"],
)
def test_transcript_credits_speaker_with_one_cue(build, name):
    names = ("Ida (Sales)", "Tom Ek", "Ida (Sales)", name, "Tom Ek", "Ida (Sales)")
    units = segment_text(build([f"{each}: We agree." for each in names]), "none").text.units
    assert (units.layout.speakers, set(units.prose)) == (names, {"We agree."})


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Ida: Hi.", "So.", "Well.", "Tom: No.", "Never.", "Ida: Oh.", "Fine."],
         "Ida,Ida,Ida,Tom,Tom,Ida,Ida"),
        (["<v Ida>Hi.", "<v Ida>So.", "No.", "<v Tom>Oh.", "<v Ida>Fine."], "Ida,Ida,,Tom,Ida"),
        (["Ida: Hi.", "Tom: So.", "Ida: Oh.", "Well.", "Room 4 | East Wing: No."],
         "Ida,Tom,Ida,Ida,Room 4 | East Wing"),
    ],
)  # fmt: skip
def test_transcript_does_not_credit_previous_speaker(texts, expected):
    assert ",".join(TextParser("en").parse(build_vtt(texts)).units.layout.speakers) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("noor: I disagree.", "noor"),
        ("Noor: I disagree.", "Noor"),
        ("Remember: otters bite.", "Tom"),
        ("The point is this: otters bite.", "Tom"),
        ("Ida (laughing): No.", "Ida"),
        (">> I disagree.", ""),
        ("- Tom: Yes.\n- Ida: No.", "Tom / Ida"),
    ],
)
def test_transcript_detects_speaker_among_continuations(text, expected):
    turns = [
        "Ida: Otters swim.",
        "They dive.",
        "And rest.",
        "Tom: Herons wade.",
        "They fish.",
        "So.",
    ]
    speakers = TextParser("en").parse(build_vtt([*turns, *turns, text])).units.layout.speakers
    assert speakers[-1] == expected


@pytest.mark.parametrize(
    "source", ["# Otters\n\nThey swim.", "---\na: b\n---\n# Otters\n\nThey swim."]
)
def test_segment_text_ignores_byte_order_mark(source):
    [segment] = segment_text("\ufeff" + source)
    assert (segment.title, segment.text) == ("Otters", "\ufeff" + source)


def test_parse_detects_markdown_table():
    assert TextParser("en").parse("| a | b |\n|---|---|\n| Otters | swim |\n").markup == "markdown"


@pytest.mark.parametrize(
    "cue",
    ["<v Tom>Yes.</v> <v Ida>[Laughs] No.</v>", "- Tom: Yes.\n- Ida: No.", "Yes.\nIda: No."],
)
def test_transcript_credits_each_turn_within_cue(cue):
    source = build_vtt(["Ida: Otters swim.", "Tom: Herons wade."] * 2 + ["Fish.", "Frogs.", cue])
    text = TextParser("en").parse(source)
    last = len(text) - 1
    assert text.list_turns(last) == [("Tom", "Yes."), ("Ida", "No.")]
    assert text.list_speakers(last, last + 1) == ("Tom", "Ida")
    assert text.get_readable_text(last, last + 1) == "Tom: Yes.\nIda: No."
    assert text.to_plain_text().source.endswith("Frogs.\nYes.\nIda: No.")
