"""One module per command."""

# Static, so that `topicseg --help` need not import the commands. A test checks that it is complete.
COMMAND_OVERVIEW = """\
segment your own text:
  segment       split documents into titled segments, or chunks of a maximum size
  chapters      split transcripts into titled chapters
  topics        list the topics of a document
  train         train or fine-tune a segmenter on your corpora

benchmark segmenters:
  evaluate      train, tune and compare systems on corpora
  score         score prediction files against a reference
  errors        analyze the errors of prediction files
  agreement     measure inter-coder agreement
  corpora       list, describe and download the catalogue's corpora
  build-corpus  build a synthetic corpus from a CLEF or TREC collection
  reproduce     rebuild the paper's tables, the leaderboard or another study
"""
