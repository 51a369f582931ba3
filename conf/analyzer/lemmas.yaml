defaults:
  - /_defaults@_here_: lemmas
