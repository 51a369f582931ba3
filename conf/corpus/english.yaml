# Two sources in alternation (Ferret 2007). Set documents and qrels to use a CLEF collection.
defaults:
  - /_defaults@_here_: two_source
  - _self_

language: en
split: dev
