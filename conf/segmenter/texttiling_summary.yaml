# TextTiling as Ballantine's summary (2005) reads it.
defaults:
  - texttiling
  - _self_

window: 6
count_stop_words: false
overlap: true
