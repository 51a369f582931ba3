# Ten different sources a document (as Choi 2000), from the open sources.
defaults:
  - /_defaults@_here_: choi_style
  - _self_

language: en
split: dev
